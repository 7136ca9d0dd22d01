npuc_program(npu-sim npuc_sim npuc_target)
