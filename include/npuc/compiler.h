// Compiles a model to an artifact that npuc/runtime.h loads, or to text. See docs/compiling.md.
//
// The library prints nothing. Several threads may compile at once, with the same options too, as
// long as none changes them. Like LLVM, it aborts when the heap cannot hold its bookkeeping.
#ifndef NPUC_COMPILER_H
#define NPUC_COMPILER_H

#include "npuc/error.h"

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct NpucCompileOptions NpucCompileOptions;

typedef enum {
  NPUC_EMIT_SO = 0,     // the artifact: code, weights and signature in one shared object
  NPUC_EMIT_GRAPH = 1,  // MLIR text of the model as it was read
  NPUC_EMIT_TE = 2,     // MLIR text of the fused kernels, as formulas
  NPUC_EMIT_LOOP = 3,   // MLIR text of the scheduled loop nests
  NPUC_EMIT_LLVM = 4,   // optimised LLVM IR, without the weights
  NPUC_EMIT_ASM = 5,    // assembly, without the weights
  NPUC_EMIT_NPU = 6,    // MLIR text of an accelerator's instructions, with addresses and tokens
  NPUC_EMIT_SOURCE = 7, // a GPU's kernels in OpenCL C, CUDA C or Metal
  // These two also write STEM.h and STEM_sample.c beside the output. See docs/embedding.md.
  NPUC_EMIT_STATIC = 8, // a static library, which a program links with the runtime
  NPUC_EMIT_C = 9,      // freestanding C99, with the weights
} NpucEmit;

// The defaults, which make an artifact for this machine. Never NULL.
NpucCompileOptions *npuc_compile_options_create(void);

// Accepts NULL.
void npuc_compile_options_free(NpucCompileOptions *options);

// Receives what is doubtful about a compile but does not stop it, in the thread that compiles. The
// message has no final newline, and lasts until the handler returns.
typedef void (*NpucWarningHandler)(const char *message, void *user_data);

// With NULL, the default, warnings are dropped.
void npuc_compile_options_set_warning_handler(NpucCompileOptions *options,
                                              NpucWarningHandler handler, void *user_data);

// Each of these stands for the flag of npu-compile that is named beside it, and takes that flag's
// text. They copy the text, which is checked when the options are used.

// --emit
void npuc_compile_options_set_emit(NpucCompileOptions *options, NpucEmit emit);
// --name: what the symbols of NPUC_EMIT_STATIC and NPUC_EMIT_C begin with. With NULL, the default,
// it comes from the output's name.
void npuc_compile_options_set_name(NpucCompileOptions *options, const char *name);
// --target: "host", a built-in name or the path of a JSON description. With NULL, the default, an
// MLIR module keeps the target that it names, and any other model is compiled for the host or, with
// NPUC_EMIT_C, for "portable".
void npuc_compile_options_set_target(NpucCompileOptions *options, const char *target);
// --set: "KEY=VALUE"
void npuc_compile_options_add_target_setting(NpucCompileOptions *options, const char *setting);
// --dim: "NAME=N" or "NAME=N,N,..."
void npuc_compile_options_add_dim(NpucCompileOptions *options, const char *dim);
// --input-shape: "NAME=1x3x224x224"
void npuc_compile_options_add_input_shape(NpucCompileOptions *options, const char *shape);
// --const: "NAME=FILE"
void npuc_compile_options_add_const(NpucCompileOptions *options, const char *constant);
// --precision: "f32" or "bf16". With NULL, the default, an MLIR module keeps its own, or has f32.
void npuc_compile_options_set_precision(NpucCompileOptions *options, const char *precision);
// --strict-math
void npuc_compile_options_set_strict_math(NpucCompileOptions *options, bool strict_math);
// --output: the name of an inner tensor
void npuc_compile_options_add_output(NpucCompileOptions *options, const char *name);
// --disable-pass: the name of an optional pass
void npuc_compile_options_add_disabled_pass(NpucCompileOptions *options, const char *name);
// --place: "NODE=host" or "NODE=npu"
void npuc_compile_options_add_placement(NpucCompileOptions *options, const char *placement);
// --no-fallback
void npuc_compile_options_set_no_fallback(NpucCompileOptions *options, bool no_fallback);
// --virtual-threads: 1 to 8, or 0 for the default
void npuc_compile_options_set_virtual_threads(NpucCompileOptions *options, int count);
// --intrinsics: the path of an MLIR file of intrinsics
void npuc_compile_options_add_intrinsics(NpucCompileOptions *options, const char *path);
// --link: the path of an object file or a static library
void npuc_compile_options_add_link(NpucCompileOptions *options, const char *path);
// --report: the path of a .json or .html file, or NULL, the default, for none
void npuc_compile_options_set_report(NpucCompileOptions *options, const char *path);
// --tuning: the path of a tuning database, or NULL, the default, for none
void npuc_compile_options_set_tuning(NpucCompileOptions *options, const char *path);
// --plugin: the path of a shared library; see npuc/plugin.h
void npuc_compile_options_add_plugin(NpucCompileOptions *options, const char *path);

// Compiles the ONNX, MLIR text or MLIR bytecode at `model_path`, where "-" stands for standard
// input. The file at `output_path` is replaced whole or left as it was; "-" stands for standard
// output, and takes only text. NULL options are the defaults.
//
// While it writes a file, it holds back SIGINT, SIGTERM and SIGHUP in the calling thread, so that
// they leave no temporary. It runs the linker as a child process, so SIGCHLD must not be ignored.
NPUC_MUST_USE NpucError *npuc_compile(const char *model_path, const char *output_path,
                                      const NpucCompileOptions *options);

// The same for a model in memory, which is not needed afterwards. Such a model has no folder, so it
// cannot have external data.
NPUC_MUST_USE NpucError *npuc_compile_bytes(const void *bytes, size_t size, const char *output_path,
                                            const NpucCompileOptions *options);

// Gives, as JSON, what a model declares, before any flag fixes a shape or a value:
//
//   {"inputs": [{"name": "x", "shape": ["batch", 3, null], "has_default": false}], "files": []}
//
// An open size is its name, or null if it has none; a shape of unknown rank is null. "files" has
// the paths of the external data. Of an MLIR module, the first entry point is described, and
// "dims" names the symbolic extents of them all. Only the options' plugins count. The caller
// releases `*json` with free().
NPUC_MUST_USE NpucError *npuc_describe_model(const char *model_path,
                                             const NpucCompileOptions *options, char **json);
NPUC_MUST_USE NpucError *npuc_describe_model_bytes(const void *bytes, size_t size,
                                                   const NpucCompileOptions *options, char **json);

// Gives, as JSON, the whole description of the target that npuc_compile would use. `model_path` may
// be NULL. The caller releases `*json` with free().
NPUC_MUST_USE NpucError *npuc_describe_target(const char *model_path,
                                              const NpucCompileOptions *options, char **json);

#ifdef __cplusplus
}
#endif

#endif
