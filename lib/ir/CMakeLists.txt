npuc_library(npuc_ir npuc_bridge npuc_support)
