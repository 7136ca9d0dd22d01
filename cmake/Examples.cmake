# Each example is a project of its own, for an installed npuc. Built here too, they come under the
# warnings, the sanitizers and the linter.

# npuc_example(FOLDER NAME LIBRARY): the program examples/FOLDER/NAME.
function(npuc_example folder name library)
  file(GLOB sources CONFIGURE_DEPENDS examples/${folder}/*.c)
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE ${library})
  set_property(TARGET ${name} PROPERTY RUNTIME_OUTPUT_DIRECTORY
                                       ${PROJECT_BINARY_DIR}/examples/${folder})
endfunction()

npuc_example(embed embed npuc_runtime)
add_library(example_driver OBJECT examples/driver/logging_driver.c)
add_library(example_microkernel OBJECT examples/microkernel/gemm.c)
if(NOT NPUC_RUNTIME_ONLY)
  npuc_example(frontend build_ir npuc_compiler)
  npuc_example(trace trace npuc_compiler)
endif()
