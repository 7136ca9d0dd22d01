cmake_minimum_required(VERSION 3.25)
project(npuc VERSION 0.1.0 LANGUAGES C)

option(NPUC_RUNTIME_ONLY "Build only the runtime and npu-run, which need no LLVM" OFF)
option(NPUC_WERROR "Treat warnings as errors" OFF)
set(NPUC_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(cmake/Settings.cmake)

add_subdirectory(lib/support)
add_subdirectory(lib/target)
add_subdirectory(lib/runtime)
add_subdirectory(tools/npu-run)
add_subdirectory(examples/embed)

enable_testing()
add_subdirectory(test/unit)
