# Finds LLVM and MLIR 22 and defines npuc_mlir: their C APIs over the shared libraries.

foreach(part include/mlir-c/IR.h include/llvm-c bin/ld.lld)
  if(NOT EXISTS ${NPUC_LLVM_ROOT}/${part})
    message(FATAL_ERROR
      "LLVM and MLIR 22 are not under ${NPUC_LLVM_ROOT}, which has no ${part}. Install clang-22, "
      "lld-22, llvm-22-dev and libmlir-22-dev, or set NPUC_LLVM_ROOT. docs/install.md lists all "
      "that a build needs.")
  endif()
endforeach()

enable_language(CXX)
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  message(FATAL_ERROR
    "Build npuc with clang 22, not ${CMAKE_CXX_COMPILER_ID}: libMLIR identifies op traits by type "
    "names that other compilers spell differently. Use a new build folder and pass "
    "-DCMAKE_C_COMPILER=clang-22 -DCMAKE_CXX_COMPILER=clang++-22, or run scripts/build.")
endif()
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_FLAGS_RELEASE "-O2")

# lld links against libMLIR several times faster than the default linker does.
add_link_options(-fuse-ld=lld -B${NPUC_LLVM_ROOT}/bin)

add_library(npuc_mlir INTERFACE)
target_include_directories(npuc_mlir SYSTEM INTERFACE ${NPUC_LLVM_ROOT}/include)
foreach(part RegisterEverything Target Conversion Affine Arith Func Linalg LLVM Math MemRef Quant
             SCF Vector IR)
  target_link_libraries(npuc_mlir INTERFACE ${NPUC_LLVM_ROOT}/lib/libMLIRCAPI${part}.a)
  # Only the core is promised to plugins and front ends.
  if(NOT part STREQUAL IR)
    target_link_options(npuc_mlir INTERFACE LINKER:--exclude-libs,libMLIRCAPI${part}.a)
  endif()
endforeach()
target_link_libraries(npuc_mlir INTERFACE
  ${NPUC_LLVM_ROOT}/lib/libMLIR.so ${NPUC_LLVM_ROOT}/lib/libLLVM.so m)
