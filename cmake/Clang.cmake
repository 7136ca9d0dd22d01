# Makes LLVM's own clang the default compiler, since the bridge to MLIR works with no other.

set(NPUC_LLVM_ROOT "$ENV{NPUC_LLVM_ROOT}" CACHE PATH "Where LLVM and MLIR 22 are installed")
if(NOT NPUC_LLVM_ROOT)
  set_property(CACHE NPUC_LLVM_ROOT PROPERTY VALUE /usr/lib/llvm-22)
endif()

# Under pip, $CC and $CXX may only name the compiler that built Python.
if(NOT NPUC_RUNTIME_ONLY AND NOT CMAKE_TOOLCHAIN_FILE AND EXISTS ${NPUC_LLVM_ROOT}/bin/clang)
  if(NOT CMAKE_C_COMPILER AND (SKBUILD OR NOT DEFINED ENV{CC}))
    set(CMAKE_C_COMPILER ${NPUC_LLVM_ROOT}/bin/clang CACHE FILEPATH "C compiler")
  endif()
  if(NOT CMAKE_CXX_COMPILER AND (SKBUILD OR NOT DEFINED ENV{CXX}))
    set(CMAKE_CXX_COMPILER ${NPUC_LLVM_ROOT}/bin/clang++ CACHE FILEPATH "C++ compiler")
  endif()
endif()
