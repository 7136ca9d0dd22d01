npuc_library(npuc_ops npuc_dialects m)
