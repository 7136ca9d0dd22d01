npuc_library(npuc_interp npuc_ops npuc_sim)
