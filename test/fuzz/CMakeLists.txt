# Each target is NAME.c. With NPUC_FUZZ it is linked with libFuzzer. Otherwise it is a test, which
# replays inputs/NAME.
add_library(fuzz_support STATIC fuzz.c)
target_link_libraries(fuzz_support PUBLIC npuc_support)
add_library(fuzz_replay OBJECT replay.c)

function(npuc_fuzz_target name)
  add_executable(fuzz_${name} ${name}.c)
  target_link_libraries(fuzz_${name} PRIVATE ${ARGN} fuzz_support)
  set_target_properties(fuzz_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                                                ${CMAKE_CURRENT_BINARY_DIR})
  if(NPUC_FUZZ)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    target_link_libraries(fuzz_${name} PRIVATE fuzz_replay)
    add_test(NAME fuzz_${name} COMMAND fuzz_${name} ${CMAKE_CURRENT_SOURCE_DIR}/inputs/${name})
  endif()
endfunction()

add_library(fuzz_tokens STATIC token_mutator.c)
target_link_libraries(fuzz_tokens PUBLIC fuzz_support)
add_library(fuzz_compiler STATIC compiler.c)
target_link_libraries(fuzz_compiler PUBLIC npuc_compiler fuzz_tokens)

npuc_fuzz_target(tensor npuc_runtime)
npuc_fuzz_target(rpc npuc_rpc)
npuc_fuzz_target(machine npuc_target fuzz_tokens)
npuc_fuzz_target(tuning npuc_tuning_db fuzz_tokens)
npuc_fuzz_target(stream npuc_sim npuc_target fuzz_tokens)
npuc_fuzz_target(onnx fuzz_compiler)
target_sources(fuzz_onnx PRIVATE message_mutator.c)
npuc_fuzz_target(syntax fuzz_compiler)
npuc_fuzz_target(passes fuzz_compiler)
