# A project of its own: cmake -B build -DNPUC_INCLUDE_DIR=/path/to/npuc/include
cmake_minimum_required(VERSION 3.16)
project(acme_plugin LANGUAGES C)

find_path(NPUC_INCLUDE_DIR npuc/plugin.h)
find_path(MLIR_INCLUDE_DIR mlir-c/IR.h HINTS /usr/lib/llvm-22/include)

# It links against nothing: the program that loads it provides npuc's and MLIR's functions.
add_library(acme MODULE plugin.c primitive.c operator.c pass.c)
target_include_directories(acme SYSTEM PRIVATE ${NPUC_INCLUDE_DIR} ${MLIR_INCLUDE_DIR})
set_target_properties(acme PROPERTIES PREFIX "" C_STANDARD 11 C_VISIBILITY_PRESET hidden)
