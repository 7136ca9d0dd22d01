// Written by npuc 0.1.0. Compiling the model again replaces this file.
// Model: net. Target: x86-64-v2.
//
// cc -O2 float.cpu_sample.c float.cpu.a $(pkg-config --cflags --libs npuc-runtime) -o sample
// ./sample [FILE...]
//
// A FILE is an input, in the model's order: a .npy file, or just its elements. An input that
// is not given has its default, or is zero. Copy this file to make it your own.
#include "float.cpu.h"

#include <stdio.h>
#include <string.h>

static float input_0[NET_IMAGE_COUNT];
static int64_t input_1[NET_INDEX_COUNT];
static float input_2[NET_BIAS_COUNT];
static float output_0[NET_CHOSEN_COUNT];
static int64_t output_1[NET_PLACES_COUNT];
static int64_t output_1_shape[NET_PLACES_RANK];

// Whether the header of a .npy file has the type, the order and the shape.
static int header_fits(char *line, const char *kind, const char *shape) {
  char *end = line;
  for (const char *at = line; *at; at++)
    if (*at != ' ' && !(at[0] == ',' && at[1] == ')'))
      *end++ = *at;
  *end = 0;
  return strstr(line, kind) && !strchr(line, '>') && !strstr(line, "True") &&
         strstr(line, shape);
}

// `kind` is NumPy's code of the type, and `shape` has no spaces. Returns 0 after a message.
static int read_input(const char *path, const char *kind, const char *shape, void *data,
                      size_t bytes) {
  char line[1024] = {0};
  FILE *file = fopen(path, "rb");
  if (!file) {
    perror(path);
    return 0;
  }
  int ok = 1;
  if (fread(line, 1, 10, file) == 10 && memcmp(line, "\223NUMPY", 6) == 0)
    ok = (line[6] == 1 || fread(line, 1, 2, file) == 2) && fgets(line, sizeof line, file) &&
         header_fits(line, kind, shape);
  else
    rewind(file);
  ok = ok && fread(data, 1, bytes, file) == bytes && fgetc(file) == EOF;
  fclose(file);
  if (!ok)
    fprintf(stderr,
            "%s: expected %lu bytes of type %s and shape %s, little-endian and row-major\n",
            path, (unsigned long)bytes, kind, shape);
  return ok;
}

int main(int argc, char **argv) {
  if (argc > 1 + 3) {
    fprintf(stderr, "%s: too many files; it takes up to 3\n", argv[0]);
    return 2;
  }
  if (argc > 1 && !read_input(argv[1], "f4", "(1,2,4,4)", input_0, NET_IMAGE_BYTES))
    return 1;
  if (argc > 2 && !read_input(argv[2], "i8", "(3)", input_1, NET_INDEX_BYTES))
    return 1;
  if (argc > 3 && !read_input(argv[3], "f4", "(5)", input_2, NET_BIAS_BYTES))
    return 1;

  // A program would keep its instance for many runs.
  NpucInstance *instance;
  NpucError *error = net_create_instance(NULL, &instance);
  if (!error)
    error = net_run(instance, input_0, input_1, argc > 3 ? input_2 : NULL, output_0, output_1, output_1_shape);
  npuc_instance_destroy(instance);
  if (error) {
    fprintf(stderr, "%s\n", npuc_error_message(error));
    npuc_error_free(error);
    return 1;
  }

  printf("%s:", "chosen");
  for (int64_t i = 0; i < NET_CHOSEN_COUNT; i++)
    printf(" %.9g", (double)output_0[i]);
  printf("\n");

  printf("%s:", "places");
  for (int64_t i = 0; i < output_1_shape[0] * output_1_shape[1]; i++)
    printf(" %lld", (long long)output_1[i]);
  printf("\n");
  return 0;
}
