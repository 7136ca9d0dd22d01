npuc_library(npuc_dialects npuc_ir npuc_target)
