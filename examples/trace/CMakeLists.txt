add_executable(trace main.c)
target_link_libraries(trace PRIVATE npuc_compiler)
set_target_properties(trace PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
