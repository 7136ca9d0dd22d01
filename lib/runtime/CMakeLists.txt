find_package(Threads REQUIRED)
npuc_library(npuc_runtime npuc_sim npuc_support Threads::Threads ${CMAKE_DL_LIBS} m)
