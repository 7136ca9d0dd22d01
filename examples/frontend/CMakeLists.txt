add_executable(build_ir build_ir.c)
target_link_libraries(build_ir PRIVATE npuc_compiler)
set_target_properties(build_ir PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
