npuc_library(npuc_support)
