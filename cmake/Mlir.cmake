# Finds LLVM and MLIR 22 and defines npuc_mlir: their C APIs over the shared libraries.

set(NPUC_LLVM_ROOT /usr/lib/llvm-22 CACHE PATH "Where LLVM and MLIR 22 are installed")

enable_language(CXX)
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  message(FATAL_ERROR
    "Build npuc with clang 22, not ${CMAKE_CXX_COMPILER_ID}: libMLIR identifies op traits by type "
    "names that other compilers spell differently. Use a new build folder and pass "
    "-DCMAKE_C_COMPILER=clang-22 -DCMAKE_CXX_COMPILER=clang++-22, or run scripts/build.")
endif()
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_FLAGS_RELEASE "-O2")

if(NOT EXISTS ${NPUC_LLVM_ROOT}/include/mlir-c/IR.h OR NOT EXISTS ${NPUC_LLVM_ROOT}/include/llvm-c)
  message(FATAL_ERROR
    "LLVM and MLIR 22 are not under ${NPUC_LLVM_ROOT}. Install libmlir-22-dev and llvm-22-dev, "
    "or set NPUC_LLVM_ROOT.")
endif()

# lld links against libMLIR several times faster than the default linker does.
add_link_options(-fuse-ld=lld -B${NPUC_LLVM_ROOT}/bin)

add_library(npuc_mlir INTERFACE)
target_include_directories(npuc_mlir SYSTEM INTERFACE ${NPUC_LLVM_ROOT}/include)
foreach(part RegisterEverything Target Conversion Affine Arith Func Linalg LLVM Math MemRef Quant
             SCF Vector IR)
  target_link_libraries(npuc_mlir INTERFACE ${NPUC_LLVM_ROOT}/lib/libMLIRCAPI${part}.a)
endforeach()
target_link_libraries(npuc_mlir INTERFACE
  ${NPUC_LLVM_ROOT}/lib/libMLIR.so ${NPUC_LLVM_ROOT}/lib/libLLVM.so m)
