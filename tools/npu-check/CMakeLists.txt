npuc_program(npu-check npuc_check)
