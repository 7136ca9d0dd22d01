npuc_library(npuc_check npuc_compiler npuc_rpc)
