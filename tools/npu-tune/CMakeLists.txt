npuc_program(npu-tune npuc_tune)
# It measures on this machine through a server of its own.
add_dependencies(npu-tune npu-rpc)
