find_package(PkgConfig REQUIRED)
pkg_check_modules(CMOCKA IMPORTED_TARGET cmocka)
if(NOT CMOCKA_FOUND)
  message(STATUS "cmocka was not found, so the unit tests are left out")
  return()
endif()

# npuc_test_artifact(NAME FLAG...): NAME.so from artifacts/sample.c. The compiler is called directly
# because an artifact must not get the build's sanitizers or libraries.
add_custom_target(test_artifacts ALL)
function(npuc_test_artifact name)
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/artifacts/sample.c)
  add_custom_command(
    OUTPUT ${name}.so
    COMMAND ${CMAKE_C_COMPILER} -std=c17 -O1 -fPIC -shared -nostdlib -ffreestanding
            -fno-stack-protector -I${PROJECT_SOURCE_DIR}/include -I${PROJECT_SOURCE_DIR}/lib
            ${source} ${ARGN} -o ${name}.so
    DEPENDS ${source} ${PROJECT_SOURCE_DIR}/lib/runtime/artifact_format.h
    VERBATIM)
  add_custom_target(test_artifact_${name} DEPENDS ${name}.so)
  add_dependencies(test_artifacts test_artifact_${name})
endfunction()

# Never built: it gives the source a compile command, for clang-tidy and editors.
add_library(sample_source OBJECT EXCLUDE_FROM_ALL artifacts/sample.c)

npuc_test_artifact(sample)
npuc_test_artifact(tripled -DFACTOR=3)
npuc_test_artifact(faulty -DWITH_FAULTS)
npuc_test_artifact(initialiser -DWITH_INITIALISER)
npuc_test_artifact(dependent -Wl,--no-as-needed -lm)
npuc_test_artifact(no_manifest -Dnpuc_manifest=other_symbol)

# npuc_unit_test(NAME LIBRARY...): the test of NAME_test.c.
function(npuc_unit_test name)
  add_executable(${name}_test ${name}_test.c)
  target_link_libraries(${name}_test PRIVATE ${ARGN} PkgConfig::CMOCKA)
  target_compile_definitions(${name}_test PRIVATE ARTIFACT_DIR="${CMAKE_CURRENT_BINARY_DIR}")
  set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                                                ${CMAKE_CURRENT_BINARY_DIR})
  add_test(NAME ${name} COMMAND ${name}_test)
endfunction()

npuc_unit_test(command_line npuc_support)
npuc_unit_test(file npuc_support)
npuc_unit_test(support npuc_support)
npuc_unit_test(cuda_standin $<TARGET_OBJECTS:cuda_standin> npuc_support m)
add_dependencies(cuda_standin_test cuda_standin)
npuc_unit_test(stream npuc_sim npuc_target)
npuc_unit_test(thread_pool npuc_runtime)
npuc_unit_test(loader npuc_runtime)
npuc_unit_test(instance npuc_runtime)
npuc_unit_test(allocation npuc_runtime)
target_link_options(allocation_test PRIVATE LINKER:--wrap=mmap)
if(NPUC_SANITIZE MATCHES "address|thread|memory|leak")
  target_compile_definitions(allocation_test PRIVATE SANITIZER_OWNS_HEAP)
endif()
add_dependencies(allocation_test test_artifacts)
add_dependencies(loader_test test_artifacts)
add_dependencies(instance_test test_artifacts)
npuc_unit_test(rpc npuc_rpc)
target_compile_definitions(rpc_test PRIVATE SERVER="$<TARGET_FILE:npu-rpc>")
add_dependencies(rpc_test test_artifacts npu-rpc)

if(NOT NPUC_RUNTIME_ONLY)
  npuc_unit_test(target npuc_target)
  npuc_unit_test(tuning_db npuc_tuning_db)
  target_compile_definitions(tuning_db_test PRIVATE SOURCE_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
  npuc_unit_test(tuning_display npuc_support m)
  target_sources(tuning_display_test PRIVATE ${PROJECT_SOURCE_DIR}/tools/npu-tune/plot.c
                                             ${PROJECT_SOURCE_DIR}/tools/npu-tune/progress.c)
  npuc_unit_test(index npuc_analysis)
  npuc_unit_test(packing npuc_analysis)
  npuc_unit_test(integer_system npuc_analysis)
endif()

if(TARGET npuc_compiler)
  file(GLOB example_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/examples/plugin/*.c)
  add_library(example_plugin MODULE ${example_sources})
  add_library(sample_plugin MODULE plugins/sample.c)
  foreach(plugin example_plugin sample_plugin)
    target_include_directories(${plugin} SYSTEM PRIVATE ${NPUC_LLVM_ROOT}/include)
  endforeach()
  npuc_unit_test(search npuc_tune)
  npuc_unit_test(explicit npuc_compiler)
  npuc_unit_test(barriers npuc_compiler)
  npuc_unit_test(grid npuc_compiler)
  npuc_unit_test(gpu_instance npuc_compiler)
  target_sources(gpu_instance_test PRIVATE fake_opencl.c)
  target_link_options(gpu_instance_test PRIVATE LINKER:--export-dynamic-symbol=cl[A-Z]*)
  npuc_unit_test(npu_instance npuc_compiler)
  npuc_unit_test(schedule npuc_compiler)
  add_dependencies(schedule_test example_plugin sample_plugin)
endif()
