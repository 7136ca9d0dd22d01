npuc_program(property_test npuc_compiler npuc_runtime m)
set_target_properties(property_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_test(NAME property COMMAND property_test)
