cmake_minimum_required(VERSION 3.16)
project(acme_plugin LANGUAGES C)

find_package(npuc REQUIRED COMPONENTS plugin)

# It links against nothing: the program that loads it provides npuc's and MLIR's functions.
add_library(acme MODULE plugin.c primitive.c operator.c pass.c)
target_link_libraries(acme PRIVATE npuc::plugin)
set_target_properties(acme PROPERTIES PREFIX "" C_STANDARD 11 C_VISIBILITY_PRESET hidden)
