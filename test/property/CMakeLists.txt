npuc_program(property_test npuc_compiler npuc_runtime m)
set_target_properties(property_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_test(NAME property COMMAND property_test)
# Runs on devices are in test/execution/test_gpu_threads.py.
add_test(NAME property_on_grids COMMAND property_test --target cuda --interpret --seed 1000 --cases 200)
add_test(NAME property_of_spaces COMMAND property_test --space --cases 100)
