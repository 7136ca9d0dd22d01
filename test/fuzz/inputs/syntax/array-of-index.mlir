!d = memref<2xi8>
module attributes {npuc.target = "npu"} {
  func.func private @f(%x: !d, %y: !d {npuc.output}) attributes {npuc.stream} {
    "npu.load"(%x, %x) {loops = array<index>, places = array<index: 0>, width = 0} : (!d, !d) -> ()
    
  }
}
