// Runs a compiled model from C. The model has one float32 input, whose elements are read as text
// from standard input, and one float32 output, whose elements are printed one a line.
//
//     embed digits.so < pixels.txt
#include <npuc/runtime.h>

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

static bool succeeded(NpucError *error) {
  if (!error)
    return true;
  fprintf(stderr, "embed: %s\n", npuc_error_message(error));
  npuc_error_free(error);
  return false;
}

static bool maps_floats_to_floats(const NpucEntry *entry) {
  if (npuc_entry_input_count(entry) == 1 && npuc_entry_input(entry, 0)->type == NPUC_FLOAT32 &&
      npuc_entry_output_count(entry) == 1 && npuc_entry_output(entry, 0)->type == NPUC_FLOAT32)
    return true;
  fputs("embed: the model must have one float32 input and one float32 output\n", stderr);
  return false;
}

static bool read_elements(const NpucTensorInfo *info, float *elements) {
  size_t count = info->bytes / sizeof(float);
  size_t filled = 0;
  // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): too large a number is infinite.
  while (filled < count && scanf("%f", &elements[filled]) == 1)
    filled++;
  char surplus;
  if (filled == count && scanf(" %c", &surplus) == EOF)
    return true;
  fprintf(stderr, "embed: input '%s' needs exactly %zu numbers\n", info->name, count);
  return false;
}

static bool infer(const NpucEntry *entry, const float *input, float *output) {
  // An application would keep its instance, which holds the memory and the threads, for many runs.
  NpucInstance *instance;
  if (!succeeded(npuc_instance_create(entry, NULL, &instance)))
    return false;
  NpucInput inputs[] = {{input, npuc_entry_input(entry, 0)->bytes}};
  NpucOutput outputs[] = {{output, npuc_entry_output(entry, 0)->bytes}};
  bool ok = succeeded(npuc_instance_run(instance, inputs, 1, outputs, 1));
  npuc_instance_destroy(instance);
  return ok;
}

static bool read_infer_and_print(const NpucEntry *entry) {
  const NpucTensorInfo *input_info = npuc_entry_input(entry, 0);
  const NpucTensorInfo *output_info = npuc_entry_output(entry, 0);
  float *input = malloc(input_info->bytes);
  float *output = malloc(output_info->bytes);
  if (!input || !output)
    perror("embed");
  bool ok = input && output && read_elements(input_info, input) && infer(entry, input, output);
  for (size_t i = 0; ok && i < output_info->bytes / sizeof(float); i++)
    printf("%.9g\n", output[i]);
  free(input);
  free(output);
  return ok;
}

int main(int argc, char **argv) {
  if (argc != 2) {
    fputs("usage: embed ARTIFACT < NUMBERS\n", stderr);
    return 2;
  }
  NpucModel *model;
  if (!succeeded(npuc_model_load(argv[1], &model)))
    return EXIT_FAILURE;
  const NpucEntry *entry = npuc_model_entry(model, 0);
  bool ok = maps_floats_to_floats(entry) && read_infer_and_print(entry);
  npuc_model_unload(model);
  return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
