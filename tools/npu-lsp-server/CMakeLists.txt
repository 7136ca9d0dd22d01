npuc_program(npu-lsp-server npuc_plugin)
