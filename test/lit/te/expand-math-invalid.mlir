// RUN: npu-opt %s --split-input-file --npuc-expand-math --verify-diagnostics

func.func @all_are_reported(%x: f32, %wide: f64, %long: f80, %huge: i128) {
  // expected-error @+1 {{'math.erfc' op is not supported: it needs a math library}}
  %0 = math.erfc %x : f32
  // expected-error @+1 {{'arith.truncf' op works on f80}}
  %3 = arith.truncf %long : f80 to f32
  // expected-error @+1 {{'arith.divsi' op works on i128}}
  %4 = arith.divsi %huge, %huge : i128
  // expected-error @+1 {{'arith.truncf' op names a rounding mode}}
  %5 = arith.truncf %wide upward : f64 to f32
  return
}

// -----

module attributes {npuc.target = "x86-64-v2"} {
  func.func @without_fma(%x: f64) -> f64 {
    // expected-error @+1 {{'math.fma' op needs an instruction that the target lacks}}
    %y = math.fma %x, %x, %x : f64
    return %y : f64
  }
}

// -----

module attributes {npuc.target = "x86-64-v3"} {
  func.func @with_fma(%x: f64) -> f64 {
    %y = math.fma %x, %x, %x : f64
    return %y : f64
  }
}
