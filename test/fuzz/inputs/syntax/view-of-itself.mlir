func.func @f(%C: memref<4xf32> {npuc.output}) {
  %row = loop.view %row : memref<4xf32>
  loop.invoke @dot(%row[0]) : memref<4xf32>
  return
}