#include "support/file_kind.h"

#include "support/encoding.h"
#include "support/printable.h"

#include <stdint.h>
#include <string.h>

enum { SAMPLE_BYTES = 1024, QUOTED_BYTES = 40, TAR_MAGIC_OFFSET = 257, LONG_MAGIC_BYTES = 4 };

// The start of a file, followed by zeros, so that a test need not mind its end.
typedef struct {
  unsigned char bytes[SAMPLE_BYTES + 16];
  size_t size;
} Sample;

static bool has_at(const Sample *sample, size_t offset, const char *text) {
  return strncmp((const char *)sample->bytes + offset, text, strlen(text)) == 0;
}

static bool holds(const Sample *sample, const char *text) {
  return memmem(sample->bytes, sample->size, text, strlen(text));
}

static bool is_among(unsigned char byte, const char *bytes) { return byte && strchr(bytes, byte); }

//===--- Text ---===//

static const char *first_word(const Sample *sample) {
  const char *at = (const char *)sample->bytes;
  at += has_at(sample, 0, UTF8_BYTE_ORDER_MARK) ? strlen(UTF8_BYTE_ORDER_MARK) : 0;
  return at + strspn(at, " \t\r\n");
}

static bool is_text(const Sample *sample) {
  for (size_t i = 0; i < sample->size; i++)
    if (sample->bytes[i] < ' ' && !is_among(sample->bytes[i], "\t\n\v\f\r"))
      return false;
  return true;
}

static bool is_utf16(const Sample *sample) {
  if (has_at(sample, 0, "\xFF\xFE") || has_at(sample, 0, "\xFE\xFF"))
    return true;
  size_t low = !sample->bytes[0];
  for (size_t i = 0; i < 16; i += 2)
    if (!sample->bytes[i + low] || sample->bytes[i + 1 - low])
      return false;
  return true;
}

static bool is_html(const Sample *sample) {
  const char *text = first_word(sample);
  return *text == '<' && (strcasestr(text, "<!doctype html") || strcasestr(text, "<html"));
}

static bool is_xml(const Sample *sample) { return strncmp(first_word(sample), "<?xml ", 6) == 0; }

static bool is_server_error(const Sample *sample) {
  return is_xml(sample) && holds(sample, "<Error>");
}

static bool is_json(const Sample *sample) {
  const char *text = first_word(sample);
  return *text == '{' && text[1 + strspn(text + 1, " \t\r\n")] == '"' && is_text(sample);
}

static bool is_tuning(const Sample *sample) {
  return is_json(sample) && holds(sample, "\"npuc-tuning\"");
}

static bool is_mlir_text(const Sample *sample) {
  return is_text(sample) && (holds(sample, "func.func") || holds(sample, "module attributes") ||
                             holds(sample, "#loc"));
}

//===--- Protocol buffers, by the keys of their first fields ---===//

static size_t after_varint(const Sample *sample, size_t at) {
  while (at < sample->size && sample->bytes[at] >= 0x80)
    at++;
  return at + 1;
}

// ir_version, and one of the fields that may follow it.
static bool is_onnx(const Sample *sample) {
  return sample->bytes[0] == 0x08 && sample->bytes[1] < 0x20 &&
         is_among(sample->bytes[2], "\x12\x1A\x22\x28\x32\x3A\x42");
}

// dims, data_type, and a name or data.
static bool is_tensor_proto(const Sample *sample) {
  size_t at = 0;
  while (sample->bytes[at] == 0x08)
    at = after_varint(sample, at + 1);
  return sample->bytes[at] == 0x10 && sample->bytes[at + 1] < 0x20 &&
         is_among(sample->bytes[at + 2], "\x22\x2A\x3A\x42\x4A\x52\x5A");
}

// A SavedModel's version and first meta-graph, or a GraphDef's first node with its name and op.
static bool is_tensorflow(const Sample *sample) {
  if (has_at(sample, 0, "\x08\x01\x12"))
    return sample->bytes[after_varint(sample, 3)] == 0x0A;
  size_t name = after_varint(sample, 1);
  return sample->bytes[0] == 0x0A && name < 8 && sample->bytes[name] == 0x0A &&
         sample->bytes[name + 2 + sample->bytes[name + 1]] == 0x12 && holds(sample, "dtype");
}

//===--- Other binary files ---===//

static bool is_zeros(const Sample *sample) {
  return sample->size >= 16 && memcmp(sample->bytes, (Sample){0}.bytes, sample->size) == 0;
}

static bool is_pickle(const Sample *sample) {
  return sample->bytes[0] == 0x80 && sample->bytes[1] >= 2 && sample->bytes[1] <= 5;
}

// The length of a JSON header in eight bytes, and that header.
static bool is_safetensors(const Sample *sample) {
  return memcmp(sample->bytes + 4, "\0\0\0\0{\"", 6) == 0;
}

static bool is_flatbuffer(const Sample *sample, const char *identifier) {
  return !sample->bytes[2] && !sample->bytes[3] && has_at(sample, 4, identifier);
}

static bool is_tflite(const Sample *sample) { return is_flatbuffer(sample, "TFL3"); }
static bool is_ort(const Sample *sample) { return is_flatbuffer(sample, "ORTM"); }
static bool is_executorch(const Sample *sample) { return is_flatbuffer(sample, "ET1"); }

static bool is_tar(const Sample *sample) {
  return !sample->bytes[TAR_MAGIC_OFFSET - 1] && has_at(sample, TAR_MAGIC_OFFSET, "ustar");
}

// An entry's name follows its header, and the first one tells most archives apart.
static bool first_entry_has(const Sample *sample, const char *text) {
  enum { NAME_LENGTH_OFFSET = 26, NAME_OFFSET = 30 };
  return memmem(sample->bytes + NAME_OFFSET, sample->bytes[NAME_LENGTH_OFFSET], text, strlen(text));
}

static bool is_npz(const Sample *sample) { return first_entry_has(sample, ".npy"); }

static bool is_torch_archive(const Sample *sample) {
  return holds(sample, "data.pkl") || first_entry_has(sample, "/data/") ||
         first_entry_has(sample, "/archive_format") || first_entry_has(sample, "/serialized_");
}

static bool is_keras_archive(const Sample *sample) { return holds(sample, "keras_version"); }

//===--- The kinds ---===//

enum {
  MODEL = 1 << FILE_AS_MODEL,
  ONNX = 1 << FILE_AS_ONNX,
  MLIR = 1 << FILE_AS_MLIR,
  ARTIFACT = 1 << FILE_AS_ARTIFACT,
  TENSOR = 1 << FILE_AS_TENSOR,
  TARGET = 1 << FILE_AS_TARGET,
  TUNING = 1 << FILE_AS_TUNING,
  STREAM = 1 << FILE_AS_STREAM,
  PROGRAM = MODEL | ONNX | ARTIFACT,
  ANY = (STREAM << 1) - 1,
  AS_OUTPUT = STREAM << 1, // an output may be of this kind, and so may replace it
};

typedef struct {
  const char *magic;                  // NULL: any start
  bool (*test)(const Sample *sample); // NULL: the magic is enough
  const char *name;
  const char *remedy;
  unsigned remedied; // the roles that the remedy is for; the others have their own
  unsigned serves;   // the roles that it is right for
} Kind;

#define ZIP "PK\3\4"
#define FROM_PYTORCH "load it in PyTorch and export the model with torch.onnx.export", PROGRAM
#define FROM_TENSORFLOW "convert it to ONNX, as with tf2onnx", PROGRAM
#define WEIGHTS_ALONE "it has weights but no graph, so export the model to ONNX", PROGRAM
#define UNPACK "unpack it first", ANY
#define COMPILE "compile it first: npu-compile MODEL -o ARTIFACT", ARTIFACT
#define DECODE "prepare it as the training did, and save the array with numpy.save", TENSOR

// What a download leaves in place of a file.
static const Kind placeholders[] = {
    {"version https://git-lfs", NULL, "a Git LFS pointer",
     "fetch the real file with 'git lfs pull'", ANY, 0},
    {"/annex/objects/", NULL, "a git-annex pointer", "fetch the real file with 'git annex get'",
     ANY, 0},
    {NULL, is_html, "an HTML page", "download the raw file, not the page that shows it", ANY, 0},
    {NULL, is_server_error, "a server's error message", "download the file again", ANY, 0},
};

// The first that matches counts.
static const Kind kinds[] = {
    {"\177ELF", NULL, "an artifact or other compiled code", "npu-run runs an artifact",
     MODEL | ONNX | MLIR, ARTIFACT | AS_OUTPUT},
    {"!<arch>", NULL, "a static library", "link it into a program", PROGRAM, AS_OUTPUT},
    {"NPUCSTRM", NULL, "a command stream", "npu-sim runs it", PROGRAM, STREAM | AS_OUTPUT},
    {MLIR_BYTECODE_MAGIC, NULL, "MLIR bytecode", COMPILE, MODEL | MLIR | AS_OUTPUT},
    {"\x93NUMPY", NULL, "a NumPy array", "give it to --input", PROGRAM, TENSOR},
    {ZIP, is_npz, "a NumPy .npz archive", "give it to --input", PROGRAM, TENSOR},
    {ZIP, is_torch_archive, "a PyTorch checkpoint", FROM_PYTORCH, 0},
    {ZIP, is_keras_archive, "a Keras model", "export it with model.export(format='onnx')", PROGRAM,
     0},
    {ZIP, NULL, "a zip archive", UNPACK, 0},
    {NULL, is_pickle, "a Python pickle, such as a PyTorch checkpoint", FROM_PYTORCH, 0},
    {NULL, is_safetensors, "a safetensors checkpoint", WEIGHTS_ALONE, 0},
    {"GGUF", NULL, "a GGUF checkpoint", WEIGHTS_ALONE, 0},
    {"\x89HDF", NULL, "an HDF5 file, such as a Keras model", FROM_TENSORFLOW, 0},
    {NULL, is_tflite, "a TensorFlow Lite model", FROM_TENSORFLOW, 0},
    {NULL, is_tensorflow, "a TensorFlow model", FROM_TENSORFLOW, 0},
    {NULL, is_executorch, "an ExecuTorch program", "export the model with torch.onnx.export",
     PROGRAM, 0},
    {NULL, is_ort, "a model in ONNX Runtime's own format", "use the .onnx that it was made from",
     PROGRAM, 0},
    {NULL, is_onnx, "an ONNX model", COMPILE, MODEL | ONNX},
    {NULL, is_tensor_proto, "an ONNX tensor", "give it to --input", PROGRAM, TENSOR},
    {"\x1F\x8B", NULL, "a gzip file", UNPACK, 0},
    {"\xFD\x37zXZ", NULL, "an xz file", UNPACK, 0},
    {"\x28\xB5\x2F\xFD", NULL, "a Zstandard file", UNPACK, 0},
    {"BZh9", NULL, "a bzip2 file", UNPACK, 0},
    {"7z\xBC\xAF", NULL, "a 7-Zip archive", UNPACK, 0},
    {NULL, is_tar, "a tar archive", UNPACK, 0},
    {"\x89PNG", NULL, "a PNG image", DECODE, 0},
    {"\xFF\xD8\xFF", NULL, "a JPEG image", DECODE, 0},
    {NULL, is_zeros, "a file that starts with nothing but zeros",
     "if it is an unfinished download, fetch it again", PROGRAM, AS_OUTPUT},
    {NULL, is_utf16, "UTF-16 text", "save it as UTF-8", ANY & ~(ARTIFACT | TENSOR | ONNX),
     AS_OUTPUT},
    {NULL, is_xml, "an XML file", NULL, 0, AS_OUTPUT},
    {NULL, is_tuning, "a tuning database", "give it to npu-compile --tuning", PROGRAM | TARGET,
     TUNING},
    {NULL, is_json, "a JSON file", NULL, 0, TARGET | TUNING | AS_OUTPUT},
    {NULL, is_mlir_text, "MLIR text", COMPILE, MODEL | MLIR | AS_OUTPUT},
    {NULL, is_text, NULL, "if it is what a failed download left, fetch the file again", ONNX,
     MODEL | MLIR | TARGET | TUNING | STREAM | AS_OUTPUT},
};

static const struct {
  const char *name, *remedy;
} roles[] = {
    [FILE_AS_MODEL] = {"a model", "give an ONNX or an MLIR file"},
    [FILE_AS_ONNX] = {"an ONNX model", "export the model to ONNX, or give MLIR a name in .mlir"},
    [FILE_AS_MLIR] = {"MLIR", "give MLIR text or bytecode"},
    [FILE_AS_WEIGHTS] = {"the weights", "fetch them again"},
    [FILE_AS_MEMORY] = {"a DRAM image",
                        "give raw bytes, as ndarray.tofile and npu-run --dump-streams write them"},
    [FILE_AS_ARTIFACT] = {"an artifact", "npu-compile makes one from a model"},
    [FILE_AS_TENSOR] = {"a tensor", "save the array with numpy.save"},
    [FILE_AS_TARGET] = {"a target's description", "npu-compile --print-target writes one"},
    [FILE_AS_TUNING] = {"a tuning database", "npu-tune writes one"},
    [FILE_AS_STREAM] = {"a command stream", "npu-run --dump-streams writes those of an artifact"},
};

static const Kind *find_kind(const Sample *sample, const Kind *rows, int count) {
  for (const Kind *kind = rows; kind < rows + count; kind++)
    if ((!kind->magic || has_at(sample, 0, kind->magic)) && (!kind->test || kind->test(sample)))
      return kind;
  return NULL;
}

// A server's whole answer may be a few words.
static const char *name_of_text(Arena *arena, const Sample *sample) {
  const char *text = first_word(sample);
  size_t length = strcspn(text, "\r\n");
  return arena_printf(
      arena, "text that starts with '%s'",
      printable(arena, arena_string(arena, text, length < QUOTED_BYTES ? length : QUOTED_BYTES)));
}

static Sample sample_of(const MappedFile *file) {
  Sample sample = {.size = file->size < SAMPLE_BYTES ? file->size : SAMPLE_BYTES};
  memcpy(sample.bytes, file->bytes, sample.size);
  return sample;
}

const char *file_irreplaceable_kind(const MappedFile *file) {
  if (!file->size)
    return NULL;
  Sample sample = sample_of(file);
  const Kind *kind = find_kind(&sample, kinds, COUNT_OF(kinds));
  return kind && !(kind->serves & AS_OUTPUT) ? kind->name : NULL;
}

NpucError *file_refuse_misfit(const MappedFile *file, FileRole role) {
  if (!file->size)
    return NULL;
  Sample sample = sample_of(file);
  const Kind *kind = find_kind(&sample, placeholders, COUNT_OF(placeholders));
  if (!kind && role != FILE_AS_WEIGHTS) {
    kind = find_kind(&sample, kinds, COUNT_OF(kinds));
    // Memory may pass the other tests by chance.
    if (kind && role == FILE_AS_MEMORY && (!kind->magic || strlen(kind->magic) < LONG_MAGIC_BYTES))
      return NULL;
  }
  if (!kind || (kind->serves >> role) & 1)
    return NULL;
  Arena arena = {0};
  NpucError *error =
      error_new("this is %s, not %s; %s", kind->name ? kind->name : name_of_text(&arena, &sample),
                roles[role].name, (kind->remedied >> role) & 1 ? kind->remedy : roles[role].remedy);
  arena_free(&arena);
  return error;
}

NpucError *file_explain(NpucError *error, const MappedFile *file, FileRole role) {
  NpucError *misfit = error ? file_refuse_misfit(file, role) : NULL;
  if (!misfit)
    return error;
  npuc_error_free(error);
  return misfit;
}
