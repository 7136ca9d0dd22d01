npuc_program(npu-compile npuc_compiler)
