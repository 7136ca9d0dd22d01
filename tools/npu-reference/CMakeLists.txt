npuc_program(npu-reference npuc_passes npuc_onnx)
