npuc_program(npu-opt npuc_compiler)
