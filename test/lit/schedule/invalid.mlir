// RUN: npu-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{expected a kernel, such as @matmul}}
schedule.script "f" {
}

// -----

schedule.script @f {
  // expected-error @below {{expected a name in quotes}}
  %s = schedule.stage 0
}

// -----

schedule.script @f {
  %s = schedule.stage "B"
  %i = schedule.loops %s
  // expected-error @below {{takes 1 handle, but 2 were given}}
  schedule.unroll %i, %i {}
}

// -----

schedule.script @f {
  %s = schedule.stage "B"
  %i = schedule.loops %s
  // expected-error @below {{takes 2 handles or more, but 1 were given}}
  "schedule.fuse"(%i) : (!schedule.loop) -> ()
}

// -----

schedule.script @f {
  %s = schedule.stage "B"
  %i = schedule.loops %s
  // expected-error @below {{operand 0 must be a !schedule.loop}}
  "schedule.unroll"(%s) : (!schedule.stage) -> ()
}

// -----

schedule.script @f {
  // expected-error @below {{each result must be a !schedule.stage}}
  %s = "schedule.stage"() {text = "B"} : () -> !schedule.loop
}

// -----

schedule.script @f {
  %s = schedule.stage "B"
  %i = schedule.loops %s
  // expected-error @below {{attribute 'numbers' must be a list}}
  "schedule.split"(%i) {numbers = 4} : (!schedule.loop) -> ()
}

// -----

schedule.script @f {
  %s = schedule.stage "B"
  %i = schedule.loops %s
  // expected-error @below {{each of its numbers must be an integer or an index operand}}
  "schedule.split"(%i) {numbers = [unit]} : (!schedule.loop) -> ()
}

// -----

schedule.script @f {
  %s = schedule.stage "B"
  %i = schedule.loops %s
  %n = arith.constant 4 : index
  // expected-error @below {{has an index operand that is none of its numbers}}
  "schedule.split"(%i, %n) {numbers = [4]} : (!schedule.loop, index) -> ()
}

// -----

schedule.script @f {
  %s = schedule.stage "B"
  %i = schedule.loops %s
  // expected-error @below {{has no attribute 'numbers'; it takes none}}
  schedule.unroll %i [4]
}

// -----

// expected-error @below {{must be directly inside 'schedule.script'}}
%s = schedule.stage "B"

// -----

// expected-error @below {{its body takes no arguments}}
"schedule.script"() ({
^bb0(%n: index):
}) {kernel = @f} : () -> ()

// -----

schedule.script @f {
  %n = arith.constant 4 : index
  // expected-error @below {{cannot be part of a script, which holds only steps and constants}}
  %m = arith.addi %n, %n : index
}
