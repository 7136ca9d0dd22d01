// That the stand-in for the CUDA driver sees the faults that it is there to see.
#include "testing.h"

#include "test/cuda_standin/ptx.h"

Status cuInit(unsigned flags);
Status cuDevicePrimaryCtxRetain(void **context, int device);
Status cuDevicePrimaryCtxRelease_v2(int device);
Status cuCtxPushCurrent_v2(void *context);
Status cuCtxPopCurrent_v2(void **context);
Status cuMemAlloc_v2(uint64_t *address, size_t size);
Status cuMemFree_v2(uint64_t address);
Status cuMemcpyDtoHAsync_v2(void *to, uint64_t from, size_t size, void *stream);
Status cuModuleLoadDataEx(void **module, const void *image, unsigned count, const int *options,
                          void **values);
Status cuModuleGetFunction(void **function, void *module, const char *name);
Status cuModuleUnload(void *module);
Status cuFuncSetAttribute(void *function, int attribute, int value);
Status cuLaunchKernel(void *function, unsigned blocks_x, unsigned blocks_y, unsigned blocks_z,
                      unsigned threads_x, unsigned threads_y, unsigned threads_z,
                      unsigned shared_bytes, void *stream, void **arguments, void **extra);
Status cuStreamSynchronize(void *stream);

enum { THREADS = 64 };

// Thread %t has a word of global memory at %g and one of shared memory at %own. That of thread
// 63 - %t is at %other. %low holds for the first 16 threads.
#define KERNEL(body)                                                                               \
  ".version 7.0\n.target sm_80\n.address_size 64\n.extern .shared .align 16 .b8 s[];\n"            \
  ".visible .entry k(.param .u64 p) {\n"                                                           \
  ".reg .b32 %t, %x, %own, %other; .reg .b64 %g; .reg .pred %low;\n"                               \
  "mov.u32 %t, %tid.x; setp.lt.u32 %low, %t, 16;\n"                                                \
  "ld.param.b64 %g, [p]; mad.wide.u32 %g, %t, 4, %g;\n"                                            \
  "mad.lo.s32 %own, %t, 4, s; mad.lo.s32 %other, %t, -4, s; add.s32 %other, %other, 252;\n" body   \
  "\nret; }"

typedef struct {
  char error[MESSAGE_BYTES];
  uint32_t words[THREADS];
} Outcome;

static Outcome run(const char *text) {
  Outcome outcome = {0};
  AddressSpace global = {0};
  Program program = {0};
  uint64_t address = space_allocate(&global, sizeof outcome.words);
  if (program_parse(&program, text, &global)) {
    Launch launch = {program.kernels.items[0],
                     {1, 1, 1},
                     {THREADS, 1, 1},
                     sizeof outcome.words,
                     (uint8_t *)&address};
    launch_run(&launch, &global, outcome.error);
  } else {
    memcpy(outcome.error, program.error, MESSAGE_BYTES);
  }
  const uint8_t *bytes = space_find(&global, address, sizeof outcome.words);
  REQUIRE(bytes, "no memory");
  memcpy(outcome.words, bytes, sizeof outcome.words);
  program_free(&program, &global);
  space_destroy(&global);
  return outcome;
}

TEST(threads_exchange_values) {
  Outcome outcome =
      run(KERNEL("st.shared.b32 [%own], %t; bar.sync 0; ld.shared.b32 %x, [%other];"
                 "@!%low bra join; add.s32 %x, %x, 100;"
                 "join: shfl.sync.bfly.b32 %x, %x, 16, 31, -1; st.global.b32 [%g], %x;"));
  assert_string_equal(outcome.error, "");
  for (int t = 0; t < THREADS; t++)
    assert_int_equal(outcome.words[t], 63 - (t ^ 16) + ((t ^ 16) < 16 ? 100 : 0));
}

TEST(fresh_memory_holds_poison) {
  Outcome outcome = run(KERNEL("ld.shared.b32 %x, [%own]; @%low st.global.b32 [%g], %x;"));
  assert_string_equal(outcome.error, "");
  for (int t = 0; t < THREADS; t++)
    assert_int_equal(outcome.words[t], UINT32_MAX);
}

TEST(faults_are_named) {
  static const char *const rows[][2] = {
      {KERNEL("add.rz.f32 %x, %t, %t;"), "line 10: unknown instruction 'add.rz.f32'"},
      {KERNEL("st.global.b32 [%g+4], %t;"), "thread 63: out of bounds: writes 4 bytes of global"},
      {KERNEL("ld.global.b32 %x, [%g+-4];"), "thread 0: out of bounds: reads 4 bytes of global"},
      {KERNEL("ld.shared.b32 %x, [%own+4];"), "thread 63: out of bounds: reads 4 bytes of shared"},
      {KERNEL("ld.local.b32 %x, [0];"), "out of bounds: reads 4 bytes of local"},
      {KERNEL("st.global.v2.b32 [%g], {%t, %t};"), "thread 1: misaligned"},
      {KERNEL("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%x}, [%own];"), "thread 1: misaligned"},
      {KERNEL("st.shared.b32 [%own], %t; ld.shared.b32 %x, [%other];"), "race"},
      {KERNEL("st.shared.b32 [s], %t;"), "thread 1: race: writes byte 0"},
      {KERNEL("st.shared.b32 [%own], %t; ld.shared.b8 %x, [s+3];"), "thread 1: race: reads byte 3"},
      {KERNEL("ld.shared.b32 %x, [s]; st.shared.b32 [%own], %t;"), "thread 0: race: writes byte 0"},
      {KERNEL("@%low bar.sync 0;"), "thread 16: divergent"},
      {KERNEL("@%low bar.sync 0; @!%low bar.sync 0;"), "divergent"},
      {KERNEL("@%low shfl.sync.bfly.b32 %x, %t, 1, 31, -1;"), "divergent: a shuffle"},
      {KERNEL("@%low ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%x}, [s];"), "divergent"},
  };
  for (int i = 0; i < COUNT_OF(rows); i++) {
    Outcome outcome = run(rows[i][0]);
    assert_contains(outcome.error, rows[i][1]);
  }
}

TEST(the_driver_is_strict) {
  enum { MAX_DYNAMIC_SHARED_SIZE_BYTES = 8, LARGE = (48 << 10) + 1 };
  void *context, *module, *function;
  uint64_t address;
  uint32_t word = 0;
  assert_int_equal(cuMemAlloc_v2(&address, 4), CUDA_ERROR_NOT_INITIALIZED);
  assert_int_equal(cuInit(0), CUDA_SUCCESS);
  assert_int_equal(cuDevicePrimaryCtxRetain(&context, 0), CUDA_SUCCESS);
  assert_int_equal(cuMemAlloc_v2(&address, 4), CUDA_ERROR_INVALID_CONTEXT);
  assert_int_equal(cuCtxPushCurrent_v2(context), CUDA_SUCCESS);
  assert_int_equal(cuMemAlloc_v2(&address, 8), CUDA_SUCCESS);
  assert_int_equal(cuModuleLoadDataEx(&module, KERNEL("st.global.b32 [%g], %t;"), 0, NULL, NULL),
                   CUDA_SUCCESS);
  assert_int_equal(cuModuleGetFunction(&function, module, "k"), CUDA_SUCCESS);

  void *arguments[] = {&address};
  assert_int_equal(cuLaunchKernel(function, 1, 1, 1, 33, 32, 1, 0, NULL, arguments, NULL),
                   CUDA_ERROR_INVALID_VALUE);
  assert_int_equal(cuLaunchKernel(function, 1, 1, 1, 2, 1, 1, LARGE, NULL, arguments, NULL),
                   CUDA_ERROR_INVALID_VALUE);
  assert_int_equal(cuFuncSetAttribute(function, MAX_DYNAMIC_SHARED_SIZE_BYTES, LARGE),
                   CUDA_SUCCESS);
  assert_int_equal(cuLaunchKernel(function, 1, 1, 1, 2, 1, 1, LARGE, NULL, arguments, NULL),
                   CUDA_SUCCESS);

  assert_int_equal(cuMemcpyDtoHAsync_v2(&word, address + 5, 4, NULL), CUDA_ERROR_INVALID_VALUE);
  assert_int_equal(cuMemcpyDtoHAsync_v2(&word, address + 4, 4, NULL), CUDA_SUCCESS);
  assert_int_equal(word, 0);
  assert_int_equal(cuStreamSynchronize(module), CUDA_ERROR_INVALID_HANDLE);
  assert_int_equal(cuStreamSynchronize(NULL), CUDA_SUCCESS);
  assert_int_equal(word, 1);

  assert_int_equal(cuModuleUnload(module), CUDA_SUCCESS);
  assert_int_equal(cuLaunchKernel(function, 1, 1, 1, 2, 1, 1, 0, NULL, arguments, NULL),
                   CUDA_ERROR_INVALID_HANDLE);
  assert_int_equal(cuMemFree_v2(address), CUDA_SUCCESS);
  assert_int_equal(cuMemFree_v2(address), CUDA_ERROR_INVALID_VALUE);
  assert_int_equal(cuCtxPopCurrent_v2(NULL), CUDA_SUCCESS);
  assert_int_equal(cuDevicePrimaryCtxRelease_v2(0), CUDA_SUCCESS);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(threads_exchange_values),
      cmocka_unit_test(fresh_memory_holds_poison),
      cmocka_unit_test(faults_are_named),
      cmocka_unit_test(the_driver_is_strict),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
