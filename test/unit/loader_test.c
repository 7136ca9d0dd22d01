#include "artifact_copy.h"

#include "npuc/version.h"

#include <elf.h>
#include <fcntl.h>

#define SAMPLE ARTIFACT_DIR "/sample.so"
#define TRIPLED ARTIFACT_DIR "/tripled.so"

// What the model multiplies by.
static int factor_of(const NpucModel *model) {
  float x[6] = {0}, y[6], sum[6];
  NpucInstance *instance;
  assert_succeeds(npuc_instance_create(npuc_model_entry(model, 0), NULL, &instance));
  assert_succeeds(npuc_instance_run(instance, (NpucInput[]){{0}, {x, sizeof x}}, 2,
                                    (NpucOutput[]){{y, sizeof y}, {sum, sizeof sum}}, 2));
  npuc_instance_destroy(instance);
  return (int)(y[0] / sum[0]);
}

TEST(the_signature_is_reported) {
  NpucModel *model;
  assert_succeeds(npuc_model_load(SAMPLE, &model));
  assert_string_equal(npuc_model_producer(model), "sample 1");
  assert_int_equal(npuc_model_entry_count(model), 3);
  assert_null(npuc_model_entry(model, 3));
  assert_null(npuc_model_find_entry(model, "absent"));
  const NpucEntry *affine = npuc_model_find_entry(model, "affine");
  const NpucTensorInfo *x = npuc_entry_input(affine, 1);
  assert_string_equal(x->name, "x");
  assert_true(x->type == NPUC_FLOAT32 && x->rank == 2 && x->shape[1] == 3 && x->bytes == 24);
  assert_true(npuc_entry_input(affine, 0)->has_default && !x->has_default);
  assert_null(npuc_entry_input(affine, 2));
  const NpucTensorInfo *scalar = npuc_entry_output(npuc_model_find_entry(model, "edges"), 0);
  assert_true(scalar->rank == 0 && scalar->scale == 0.25 && scalar->zero_point == -3);
  npuc_model_unload(model);
}

TEST(the_shapes_of_the_inputs_select_an_entry_point) {
  NpucModel *model;
  const NpucEntry *entry;
  assert_succeeds(npuc_model_load(SAMPLE, &model));
  NpucShape shapes[] = {{NPUC_ANY_SHAPE, NULL}, {2, (int64_t[]){2, 3}}};
  assert_succeeds(npuc_model_select_entry(model, shapes, 2, &entry));
  assert_string_equal(npuc_entry_name(entry), "affine");
  shapes[1].dims = (int64_t[]){3, 2};
  assert_fails(npuc_model_select_entry(model, shapes, 2, &entry), "shapes [any], [3,2]");
  assert_fails(npuc_model_select_entry(model, shapes, 2, &entry), "'x' [2,3]");
  assert_null(entry);
  npuc_model_unload(model);
}

TEST(other_files_are_named_for_what_they_are) {
  NpucModel *model;
  write_text("model.onnx", "\x08\x09\x12\x07pytorch");
  write_text("notes", "hello");
  assert_fails(npuc_model_load("model.onnx", &model), "this is an ONNX model");
  assert_fails(npuc_model_load("notes", &model), "'hello', not an artifact");
  assert_fails(npuc_model_load("absent", &model), "No such file");
  assert_fails(npuc_model_load(".", &model), "directory");
  assert_fails(npuc_model_load(ARTIFACT_DIR "/initialiser.so", &model), "initialisers");
  assert_fails(npuc_model_load(ARTIFACT_DIR "/dependent.so", &model), "needs other libraries");
  assert_fails(npuc_model_load(ARTIFACT_DIR "/no_manifest.so", &model), "without a manifest");
  assert_null(model);
}

TEST(a_cut_anywhere_is_refused) {
  Arena arena = {0};
  NpucModel *model;
  for (Copy copy = copy_of(&arena, SAMPLE); copy.size > 100;) {
    copy.size -= 97;
    assert_fails(load_copy(copy, &model), "truncated");
  }
  arena_free(&arena);
}

TEST(each_fault_in_a_manifest_is_named) {
  Arena arena = {0};
  NpucModel *model;
  Copy copy = copy_of(&arena, SAMPLE);
  ArtifactHeader *header = copy.header;
  ArtifactKernel *kernel = table(copy, header->kernels);
  ArtifactEntry *entry = table(copy, header->entries);
  ArtifactTensor *input = table(copy, entry->inputs);
  ArtifactStep *step = table(copy, entry->steps);
  ArtifactBuffer *argument = table(copy, step->arguments);
  int64_t *shape = table(copy, input->shape);
  ASSERT_REFUSED_WITH(((Elf64_Ehdr *)copy.bytes)->e_machine, EM_S390, "another architecture");
  ASSERT_REFUSED_WITH(header->magic[0], 'X', "has no header");
  ASSERT_REFUSED_WITH(header->version, ARTIFACT_VERSION + 1, "use a newer runtime");
  ASSERT_REFUSED_WITH(header->version, 0, "has no header");
  ASSERT_REFUSED_WITH(header->features, entry->name, "this machine lacks: affine");
  ASSERT_REFUSED_WITH(header->manifest_bytes, 1 << 20, "manifest is incomplete");
  ASSERT_REFUSED_WITH(header->weight_bytes, 1 << 20, "weights are incomplete");
  ASSERT_REFUSED_WITH(header->entries.count, 0, "no entry point");
  ASSERT_REFUSED_WITH(header->entries.count, UINT64_C(1) << 61, "outside the manifest");
  ASSERT_REFUSED_WITH(header->kernels.offset, 1, "misaligned");
  ASSERT_REFUSED_WITH(header->producer.count, 1, "not terminated");
  ASSERT_REFUSED_WITH(kernel->symbol, entry->name, "kernel 'affine' is missing");
  ASSERT_REFUSED_WITH(kernel->device, 2, "unknown device");
  ASSERT_REFUSED_WITH(kernel->device, ARTIFACT_DEVICE_NPU, "describes no NPU");
  ASSERT_REFUSED_WITH(entry[1].name, entry->name, "same name");
  ASSERT_REFUSED_WITH(input->type, 8, "unknown element type");
  ASSERT_REFUSED_WITH(input->shape.count, 13, "too many dimensions");
  ASSERT_REFUSED_WITH(input->default_offset, 2, "default value is misplaced");
  ASSERT_REFUSED_WITH(input->size_offsets, input->shape, "an input has a bounded dimension");
  ASSERT_REFUSED_WITH(input->size_offsets.count, 5, "wrong number of sizes");
  ASSERT_REFUSED_WITH(entry->checks.count, UINT64_C(1) << 40, "outside the manifest");
  ASSERT_REFUSED_WITH(shape[0], INT64_MAX, "impossible shape");
  ASSERT_REFUSED_WITH(step->kernel, 3, "unknown kernel");
  ASSERT_REFUSED_WITH(argument->offset, 1, "outside its buffer");
  ASSERT_REFUSED_WITH(argument->index, 2, "outside its buffer");
  ASSERT_REFUSED_WITH(argument->space, 4, "outside its buffer");

  entry->scratch_bytes = UINT64_MAX;
  assert_succeeds(load_copy(copy, &model));
  NpucInstance *instance;
  assert_fails(npuc_instance_create(npuc_model_entry(model, 0), NULL, &instance), "working memory");
  npuc_model_unload(model);
  arena_free(&arena);
}

TEST(no_word_of_a_manifest_is_trusted) {
  Arena arena = {0};
  Copy copy = copy_of(&arena, SAMPLE);
  uint64_t *words = (uint64_t *)copy.header;
  size_t count = copy.header->manifest_bytes / sizeof *words, refused = 0;
  for (size_t i = 0; i < count; i++) {
    words[i] = ~words[i];
    NpucModel *model;
    NpucError *error = load_copy(copy, &model);
    refused += error != NULL;
    npuc_error_free(error);
    npuc_model_unload(model);
    words[i] = ~words[i];
  }
  // The rest are such as scales, flops and the letters of names.
  assert_true(refused > count * 3 / 4);
  arena_free(&arena);
}

TEST(a_replaced_file_gives_the_new_model) {
  Arena arena = {0};
  NpucModel *old, *again, *replaced;
  assert_succeeds(load_copy(copy_of(&arena, SAMPLE), &old));
  // The next load reuses this one's descriptor, which the loader remembers as a name.
  assert_succeeds(npuc_model_load("model.so", &again));
  npuc_model_unload(again);
  assert_succeeds(load_copy(copy_of(&arena, TRIPLED), &replaced));
  assert_int_equal(factor_of(old), 2);
  assert_int_equal(factor_of(replaced), 3);
  npuc_model_unload(old);
  npuc_model_unload(replaced);
  arena_free(&arena);
}

TEST(a_file_written_in_place_gives_the_new_model) {
  Arena arena = {0};
  NpucModel *old, *replaced;
  Copy copy = copy_of(&arena, SAMPLE);
  assert_succeeds(load_copy(copy, &old));
  copy = copy_of(&arena, TRIPLED);
  int descriptor = open("model.so", O_WRONLY);
  REQUIRE(descriptor >= 0, "cannot open the model");
  assert_int_equal(descriptor_write(descriptor, copy.bytes, copy.size), 0);
  assert_int_equal(futimens(descriptor, (struct timespec[]){{1, 0}, {1, 0}}), 0);
  close(descriptor);
  assert_succeeds(npuc_model_load("model.so", &replaced));
  assert_int_equal(factor_of(replaced), 3);
  assert_ptr_not_equal(npuc_model_producer(old), npuc_model_producer(replaced));
  npuc_model_unload(old);
  npuc_model_unload(replaced);
  arena_free(&arena);
}

TEST(the_headers_have_the_version_of_the_build) {
  Arena arena = {0};
  assert_string_equal(npuc_version(), arena_printf(&arena, "%d.%d.%d", NPUC_VERSION_MAJOR,
                                                   NPUC_VERSION_MINOR, NPUC_VERSION_PATCH));
  arena_free(&arena);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_headers_have_the_version_of_the_build),
      cmocka_unit_test(the_signature_is_reported),
      cmocka_unit_test(the_shapes_of_the_inputs_select_an_entry_point),
      IN_DIRECTORY(other_files_are_named_for_what_they_are),
      IN_DIRECTORY(a_cut_anywhere_is_refused),
      IN_DIRECTORY(each_fault_in_a_manifest_is_named),
      IN_DIRECTORY(no_word_of_a_manifest_is_trusted),
      IN_DIRECTORY(a_replaced_file_gives_the_new_model),
      IN_DIRECTORY(a_file_written_in_place_gives_the_new_model),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
