npuc_program(npu-run npuc_rpc)
