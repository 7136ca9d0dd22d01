# test/execution/test_soak.py and scripts/check_threads run it.
npuc_program(soak npuc_runtime)
set_target_properties(soak PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
if(NPUC_SANITIZE MATCHES "address|thread|memory|leak")
  target_compile_definitions(soak PRIVATE SANITIZER_OWNS_HEAP)
endif()
