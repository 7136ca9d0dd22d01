cmake_minimum_required(VERSION 3.16)
project(trace LANGUAGES C)

find_package(npuc REQUIRED COMPONENTS compiler)

add_executable(trace main.c)
target_link_libraries(trace PRIVATE npuc::compiler)
