npuc_program(npu-sim npuc_runtime npuc_target)
