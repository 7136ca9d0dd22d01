npuc_program(npu-rpc npuc_rpc)
