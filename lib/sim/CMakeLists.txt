npuc_library(npuc_sim npuc_target npuc_support)
