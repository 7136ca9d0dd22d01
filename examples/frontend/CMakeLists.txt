cmake_minimum_required(VERSION 3.16)
project(build_ir LANGUAGES C)

find_package(npuc REQUIRED COMPONENTS compiler plugin)

# libnpuc has the core of MLIR's C API too.
add_executable(build_ir build_ir.c)
target_link_libraries(build_ir PRIVATE npuc::compiler)
