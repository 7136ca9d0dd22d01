npuc_library(npuc_tune npuc_compiler npuc_rpc ${CMAKE_DL_LIBS} m)
