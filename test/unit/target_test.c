#include "testing.h"

#include "support/cpu.h"
#include "target/target.h"
#include "target/written.h"

static Target *load(const char *spec, const char *setting) {
  Target *target;
  assert_succeeds(target_load(spec, &setting, setting != NULL, &target));
  return target;
}

TEST(a_level_inherits_from_the_one_below) {
  Target *target = load("x86-64-v4", NULL);
  assert_int_equal(target->vector.bytes, 64);
  assert_int_equal(target->vector.fma_units, 2);
  assert_string_equal(target->llvm.cpu, "x86-64-v4");
  assert_contains(target->required_features, "avx512f");
  assert_string_equal(target->layouts[0].op, "graph.conv");
  target_free(target);
}

TEST(the_host_runs_its_own_code) {
#ifdef __x86_64__
  Target *target = load("host", NULL);
  assert_null(cpu_missing_features(&target->arena, target->required_features));
  assert_int_equal(target->vector.bytes == 64, !!__builtin_cpu_supports("avx512vl"));
  assert_string_equal(target->llvm.tune, "native");
  target_free(target);
#else
  Target *target;
  assert_fails(target_load("host", NULL, 0, &target), "needs an x86-64 CPU");
#endif
}

TEST(printed_text_loads_to_the_same_target) {
  Arena arena = {0};
  Target *first = load("x86-64-v3", "layouts=[{\"op\": \"a\", \"operands\": [null, \"m\"]}]");
  const char *compact = target_json(&arena, first, TARGET_JSON_COMPACT);
  assert_null(strchr(compact, '\n'));
  Target *second = load(target_json(&arena, first, TARGET_JSON_PRETTY), NULL);
  assert_string_equal(target_json(&arena, second, TARGET_JSON_COMPACT), compact);
  assert_null(second->layouts[0].operands[0]);
  assert_string_equal(second->layouts[0].operands[1], "m");
  assert_null(second->layouts[0].result);
  target_free(first);
  target_free(second);
  arena_free(&arena);
}

TEST(a_file_from_windows_loads_and_settings_win) {
  write_text("mine", "\xEF\xBB\xBF{\r\n\"cache\": {\"l1_bytes\": 2048, \"l2_bytes\": 4096},\r\n"
                     "\"extends\": \"x86-64-v3\"}\r\n");
  Target *target = load("mine", "cache.l2_bytes=8192");
  assert_int_equal(target->cache.line_bytes, 64);
  assert_int_equal(target->cache.l1_bytes, 2048);
  assert_int_equal(target->cache.l2_bytes, 8192);
  target_free(target);
}

TEST(a_whole_number_may_have_a_fraction) {
  Target *target = load("{\"extends\": \"x86-64-v3\", \"cache\": {\"l1_bytes\": 49152.0}}",
                        "cache.l2_bytes=2e6");
  assert_int_equal(target->cache.l1_bytes, 49152);
  assert_int_equal(target->cache.l2_bytes, 2000000);
  target_free(target);
}

TEST(bad_descriptions_are_refused) {
  const char *cases[][2] = {
      {"sparc", "unknown target 'sparc'; use one of host, aarch64-dotprod, aarch64, cuda, metal, "
                "npu, opencl, portable, riscv64-v, riscv64, vta, "
                "x86-64-v2"},
      {"absent.json", "cannot read 'absent.json'"},
      {"{", "invalid JSON at line 1"},
      {"{\"name\": \"a\", \"name\": \"b\"}", "duplicate"},
      {"{\"later\": 1, \"version\": 2}", "has version 2"},
      {"{\"version\": 1}", "lacks name, kind, llvm.triple"},
      {"{\"extends\": \"nothing\"}", "extends: must be one of"},
      {"{\"matrix\": {\"size\": 8}}", "does with \"extends\": \"npu\""},
      {"{\"threads\": {\"x\": 8}}", "'threads' is a key of a GPU, and this target is a CPU"},
      {"{\"extends\": \"npu\", \"cache\": {}}", "put it within \"host\""},
      {"{\"vector\": 4}", "vector: must be an object"},
      {"{\"vector\": {\"byte\": 4}}", "did you mean 'vector.bytes'"},
      {"{\"vector\": {\"bytes\": \"32\"}}", "vector.bytes: must be a power of two"},
      {"{\"name\": 3}", "name: must be a string of UTF-8 text, not 3"},
      {"{\"cache\": {\"l1_bytes\": \"48K\"}}", "to 1073741824, not \"48K\""},
      {"{\"cache\": {\"l1_bytes\": 4096.1}}", ", not 4096.1"},
      {"{\"cache\": {\"l1_bytes\": 1e300}}", ", not 1e300"},
      {"{\"extends\": \"v3\"}", ", not \"v3\""},
      {"{\"name\": \"a\",\r\n}", "line 2, column 1: a trailing comma"},
      {"{\"layouts\": [{}, ]}", "a trailing comma"},
      {"{\"name\": }", "unexpected token"},
      {"{\"layouts\": [3]}", "row 0: must be an object"},
      {"{\"layouts\": [{\"op\": \"a\", \"operands\": [1]}]}", "operand 0 must be"},
      {"{\"layouts\": [{\"op\": \"a\", \"results\": null}]}", "unknown key 'results'"},
  };
  Target *target;
  for (int i = 0; i < COUNT_OF(cases); i++)
    assert_fails(target_load(cases[i][0], NULL, 0, &target), cases[i][1]);
}

TEST(bad_settings_are_refused) {
  const char *cases[][2] = {
      {"vector.bytes", "expected KEY=VALUE"},
      {"matrix.size=32", "'matrix.size' is a key of an NPU"},
      {"vector=32", "'vector' is a group of keys"},
      {"vector.bytes=48", "--set vector.bytes=48: must be a power of two"},
      {"vector.registers=16.5", "must be an integer"},
      {"vector.registers=0", "from 4 to 256"},
      {"kind=gpu", "must stay \"cpu\""},
      {"llvm.features=avx2", "after + or -"},
      {"required_features=avx9", "cannot detect a feature named 'avx9'"},
      {"name=\xFF", "UTF-8"},
  };
  Target *target;
  for (int i = 0; i < COUNT_OF(cases); i++)
    assert_fails(target_load("x86-64-v3", &cases[i][0], 1, &target), cases[i][1]);
}

TEST(an_npu_has_a_machine_and_a_host) {
  Arena arena = {0};
  Target *first = load("{\"extends\": \"vta\", \"host\": \"aarch64\", \"layouts\": [{\"op\": "
                       "\"a\"}], \"dram\": {\"latency_cycles\": 0}}",
                       "host.vector.bytes=32");
  Target *second = load(target_json(&arena, first, TARGET_JSON_PRETTY), NULL);
  assert_string_equal(second->kind, "npu");
  assert_int_equal(second->npu->isa, ISA_VTA);
  assert_int_equal(second->npu->sram_bytes[MEMORY_WEIGHT], 256 << 10);
  assert_int_equal(second->npu->dram.latency_cycles, 0);
  assert_string_equal(second->llvm.triple, "aarch64-unknown-linux-gnu");
  assert_int_equal(second->vector.bytes, 32);
  assert_string_equal(second->layouts[0].op, "graph.conv");
  assert_string_equal(second->npu_layouts[0].op, "a");
  assert_memory_equal(first->npu, second->npu, sizeof(Machine));
  target_free(first);
  target_free(second);
  arena_free(&arena);
}

TEST(the_runtime_reads_what_the_compiler_writes) {
  Arena arena = {0};
  Target *target = load("{\"extends\": \"npu\", \"name\": \"\\\"}], \\\"isa\\\": \\\\\", "
                        "\"host\": \"riscv64\", \"vector\": {\"ops\": [\"mac\", \"copy\"]}}",
                        "dram.latency_cycles=7");
  Machine machine;
  for (TargetJsonStyle style = 0; style <= TARGET_JSON_PRETTY; style++) {
    const char *json = target_json(&arena, target, style);
    assert_true(written_machine(json, &machine));
    assert_string_equal(machine_json(&arena, &machine), machine_json(&arena, target->npu));
    int64_t bytes = 0;
    assert_false(written_integer(json, "vector.bytes", &bytes));
    assert_false(written_integer(json, "host.name", &bytes));
    assert_true(written_integer(json, "host.vector.bytes", &bytes));
    assert_int_equal(bytes, 8);
  }
  assert_true(machine_equal(&machine, target->npu));
  machine.dram.latency_cycles++;
  assert_false(machine_equal(&machine, target->npu));

  const char *whole = machine_json(&arena, &machine);
  for (size_t length = 0; length < (size_t)(strrchr(whole, ':') - whole); length++)
    assert_false(written_machine(arena_string(&arena, whole, length), &machine));
  assert_false(written_machine(target_json(&arena, target->host, TARGET_JSON_COMPACT), &machine));
  machine = *target->npu;
  machine.matrix.size = 24;
  assert_false(written_machine(machine_json(&arena, &machine), &machine));
  target_free(target);
  arena_free(&arena);
}

TEST(a_machine_loads_without_its_host) {
  Arena arena = {0};
  const char *settings[] = {"vector.ops=mac,copy", "matrix.size=32"};
  Machine first, second;
  assert_succeeds(machine_load("{\"extends\": \"npu\", \"host\": \"sparc\"}", settings, 2, &first));
  assert_succeeds(machine_load(machine_json(&arena, &first), NULL, 0, &second));
  assert_int_equal(second.vector.ops, 1U << VECTOR_MAC | 1U << VECTOR_COPY);
  assert_int_equal(second.matrix.size, 32);
  assert_fails(machine_load("aarch64", NULL, 0, &first), "is a CPU");
  second.dram.burst_bytes = 0;
  assert_fails(machine_check(&second), "dram.burst_bytes: must be a power of two");
  arena_free(&arena);
}

TEST(an_impossible_machine_names_the_field) {
  static const char *const cases[][3] = {
      {"npu", "matrix.size=24", "matrix.size=24: must be a power of two from 8 to 64"},
      {"npu", "dram.bytes_per_cycle=0", "dram.bytes_per_cycle=0: must be an integer from 1"},
      {"npu", "sram.weight_bytes=255", "sram.weight_bytes: 255 is too small for one tile"},
      {"npu", "sram.accumulator_bytes=63", "sram.accumulator_bytes: 63 is too small"},
      {"npu", "sram.micro_op_bytes=64", "sram.micro_op_bytes: must be 0"},
      {"npu", "vector.ops=add,divide", "requantize, not \"divide\""},
      {"npu", "isa=arm", "must be \"npu\" or \"vta\""},
      {"npu", "host=vta", "must be a CPU"},
      {"npu", "cache.l1_bytes=4096", "write 'host.cache.l1_bytes'"},
      {"npu", "matrix.sise=8", "did you mean 'matrix.size'?"},
      {"npu", "host=cuda", "must be a CPU, not a GPU"},
      {"npu", "units=4", "'units' is a key of a GPU, and this target is an NPU"},
      {"opencl", "vector.bytes=32", "beside the GPU; write 'host.vector.bytes'"},
      {"opencl", "threads.per_block=0", "must be an integer from 1"},
      {"opencl", "language=vulkan", "must be \"opencl\", \"cuda\" or \"metal\""},
      {"opencl", "language=cuda", "architecture: must be sm_50 or later"},
      {"opencl", "architecture=sm_80", "must be empty unless"},
      {"opencl", "features=shuffle", "OpenCL 1.2 has no shuffle"},
      {"metal", "features=f64", "Metal has no f64"},
      {"metal", "features=tensor_cores", "needs the language cuda"},
      {"cuda", "features=f65", "no feature named 'f65'"},
      {"cuda", "warp_size=64", "must be 32 for cuda"},
      {"vta", "matrix.size=32", "matrix.size: must be 16 for VTA's encoding"},
      {"vta", "sram.activation_bytes=65536", "sram.activation_bytes: must be a multiple of 16"},
      {"vta", "vector.ops=add,multiply", "vector.ops: VTA's encoding has"},
      {"{\"kind\": \"npu\", \"version\": 1}", "name=n", "lacks name, isa, queues.instructions"},
  };
  Target *target;
  for (int i = 0; i < COUNT_OF(cases); i++)
    assert_fails(target_load(cases[i][0], &cases[i][1], 1, &target), cases[i][2]);
}

TEST(a_gpu_has_layouts_of_its_own_and_a_host) {
  Arena arena = {0};
  Target *first =
      load("{\"extends\": \"cuda\", \"host\": \"aarch64\", \"layouts\": [{\"op\": \"a\"}]}",
           "architecture=sm_90");
  Target *second = load(target_json(&arena, first, TARGET_JSON_PRETTY), NULL);
  assert_string_equal(second->kind, "gpu");
  assert_int_equal(second->gpu->language, GPU_CUDA);
  assert_int_equal(gpu_compute_capability(second->gpu), 90);
  assert_int_equal(second->gpu->threads.per_block, 1024);
  assert_true(gpu_has_feature(second->gpu, "shuffle"));
  assert_false(gpu_has_feature(second->gpu, "tensor"));
  assert_string_equal(second->llvm.triple, "aarch64-unknown-linux-gnu");
  assert_int_equal(second->layout_count, 1);
  assert_string_equal(second->layouts[0].op, "a");
  target_free(first);
  target_free(second);
  arena_free(&arena);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_level_inherits_from_the_one_below),
      cmocka_unit_test(the_host_runs_its_own_code),
      cmocka_unit_test(printed_text_loads_to_the_same_target),
      IN_DIRECTORY(a_file_from_windows_loads_and_settings_win),
      cmocka_unit_test(a_whole_number_may_have_a_fraction),
      cmocka_unit_test(bad_descriptions_are_refused),
      cmocka_unit_test(bad_settings_are_refused),
      cmocka_unit_test(an_npu_has_a_machine_and_a_host),
      cmocka_unit_test(a_gpu_has_layouts_of_its_own_and_a_host),
      cmocka_unit_test(the_runtime_reads_what_the_compiler_writes),
      cmocka_unit_test(a_machine_loads_without_its_host),
      cmocka_unit_test(an_impossible_machine_names_the_field),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
