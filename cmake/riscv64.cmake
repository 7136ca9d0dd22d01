# A toolchain file for Linux on RV64GC.
set(CMAKE_SYSTEM_PROCESSOR riscv64)
set(CMAKE_C_FLAGS_INIT "-march=rv64gc -mabi=lp64d")
include(${CMAKE_CURRENT_LIST_DIR}/Cross.cmake)
