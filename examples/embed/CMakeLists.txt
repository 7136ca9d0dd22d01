cmake_minimum_required(VERSION 3.16)
project(embed LANGUAGES C)

find_package(npuc REQUIRED COMPONENTS runtime)

add_executable(embed embed.c)
target_link_libraries(embed PRIVATE npuc::runtime)

# This one needs no library of npuc beside it.
add_executable(embed_static embed.c)
target_link_libraries(embed_static PRIVATE npuc::runtime_static)
