# libcuda.so.1 for machines without a GPU. It stays loaded, so that it reports once, at exit.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(cuda_standin SHARED ${sources})
target_link_libraries(cuda_standin PRIVATE npuc_support m)
target_link_options(cuda_standin PRIVATE LINKER:--exclude-libs,ALL,-z,nodelete)
set_target_properties(cuda_standin PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                                              C_VISIBILITY_PRESET hidden)
if(NPUC_SANITIZE MATCHES undefined)
  # Like NVIDIA's, it has its own names for the types that the runtime declares.
  target_compile_options(cuda_standin PRIVATE -fno-sanitize=function)
endif()
