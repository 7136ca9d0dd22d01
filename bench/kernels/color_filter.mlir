// A 5x5 filter over an image whose three colours lie side by side.
func.func @main(%image: tensor<260x260x3xf32>, %W: tensor<5x5xf32>) -> tensor<256x256x3xf32> {
  %F = te.compute "F" (%y < 256, %x < 256, %c < 3) reduce add (%dy < 5, %dx < 5) -> f32 {
    %pixel = te.read %image[%y + %dy, %x + %dx, %c] : tensor<260x260x3xf32>
    %w = te.read %W[%dy, %dx] : tensor<5x5xf32>
    %product = arith.mulf %pixel, %w : f32
    te.yield %product : f32
  }
  return %F : tensor<256x256x3xf32>
}
