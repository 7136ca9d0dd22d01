cmake_minimum_required(VERSION 3.16)
project(logging_driver LANGUAGES C)

find_package(npuc REQUIRED COMPONENTS runtime)

# It links against nothing.
add_library(logging MODULE logging_driver.c)
target_link_libraries(logging PRIVATE npuc::headers)
set_target_properties(logging PROPERTIES PREFIX "")
