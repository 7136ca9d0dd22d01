find_package(Threads REQUIRED)
npuc_library(npuc_codegen npuc_ops npuc_runtime npuc_target Threads::Threads)
target_compile_definitions(npuc_codegen PRIVATE NPUC_LLVM_ROOT="${NPUC_LLVM_ROOT}")
