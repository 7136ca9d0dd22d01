// --convert-loop-to-manifest replaces the entry points by the table that the runtime follows, gives
// the kernels their exported names, and lists the weights in an attribute of the module. A GPU's
// kernels and its code go into the table too.
//
//   func.func @main(...) {                  module attributes {npuc.weights = [{offset = 0, ...}]}
//     %w = loop.constant ...           ->   llvm.mlir.global constant @npuc_manifest("NPUC-ART...")
//     loop.launch @conv(%x, %w, %y) }       func.func private @npuc_kernel_conv(...)
#include "codegen/codegen.h"
#include "dialects/loop/dispatch.h"
#include "dialects/loop/loop.h"
#include "dialects/npu/npu.h"
#include "ir/constant.h"
#include "ir/constant_pool.h"
#include "ir/hidden_results.h"
#include "passes/convert/host_program.h"
#include "passes/module_target.h"
#include "passes/passes.h"
#include "runtime/artifact_format.h"
#include "support/input_limits.h"
#include "support/integer.h"

#include <ctype.h>
#include <mlir-c/Dialect/LLVM.h>
#include <string.h>

typedef struct {
  uint64_t number;
  int64_t scratch_bytes, macs;
  bool is_stream;
} KernelRecord;

typedef struct {
  Builder b;
  Text bytes;
  Map kernels;        // name -> KernelRecord
  Map weight_offsets; // attribute -> int64_t
  ConstantPool pool;
  VEC(MlirAttribute) weights;
  int64_t weight_bytes, repeated_bytes;
  bool is_for_gpu, has_dispatches;
} Writer;

static ArtifactSpan write_table(Writer *w, const void *items, int count, size_t size) {
  static const char padding[8] = {0};
  text_append(&w->bytes, padding, (size_t)floor_mod(-(int64_t)w->bytes.length, 8));
  ArtifactSpan span = {w->bytes.length, (uint64_t)count};
  text_append(&w->bytes, items, (size_t)count * size);
  return span;
}

#define WRITE_VEC(w, vec) write_table(w, (vec).items, (vec).count, sizeof *(vec).items)

static ArtifactSpan write_string(Writer *w, const char *text) {
  ArtifactSpan span = write_table(w, text, (int)strlen(text) + 1, 1);
  span.count--;
  return span;
}

static int64_t weight_offset(Writer *w, MlirAttribute value) {
  value = constant_pool_intern(w->b.arena, &w->pool, value);
  const int64_t *known = map_get(&w->weight_offsets, value.ptr);
  if (known)
    return *known;
  int64_t offset = round_up(w->weight_bytes, ARTIFACT_ALIGNMENT);
  w->weight_bytes = offset + shaped_type_bytes(mlirAttributeGetType(value));
  w->repeated_bytes += constant_is_splat(value) ? w->weight_bytes - offset : 0;
  map_put(w->b.arena, &w->weight_offsets, value.ptr,
          arena_copy(w->b.arena, &offset, 1, sizeof offset));
  MlirAttribute record = dictionary_with(w->b.context, NO_ATTRIBUTE, "value", value);
  VEC_PUSH(w->b.arena, &w->weights,
           dictionary_with(w->b.context, record, "offset", int_attribute(w->b.context, offset)));
  return offset;
}

static bool describe_default(Writer *w, MlirOperation entry, int position, ArtifactTensor *tensor) {
  MlirAttribute value = function_attribute(entry, "arg_attrs", position, DEFAULT_ATTRIBUTE);
  MlirType buffer = value_type(op_argument(entry, position));
  tensor->default_offset = -1;
  if (!value.ptr)
    return true;
  MlirType expected = tensor_type(shape_of(buffer), element_of(buffer));
  if (argument_is_output(entry, position) || !mlirAttributeIsAElements(value) ||
      !mlirTypeEqual(mlirAttributeGetType(value), expected))
    return op_error(entry, "argument %d may have %s only as an input, and of type %s", position,
                    DEFAULT_ATTRIBUTE, type_text(w->b.arena, expected));
  tensor->default_offset = weight_offset(w, value);
  return true;
}

static bool describe_quantisation(MlirOperation entry, int position, ArtifactTensor *tensor) {
  MlirAttribute scale = function_attribute(entry, "arg_attrs", position, SCALE_ATTRIBUTE);
  MlirAttribute zero = function_attribute(entry, "arg_attrs", position, ZERO_POINT_ATTRIBUTE);
  if ((scale.ptr && !mlirAttributeIsAFloat(scale)) ||
      (zero.ptr && !(mlirAttributeIsAInteger(zero) && element_code(mlirAttributeGetType(zero)))))
    return op_error(entry, "argument %d: %s must be a float and %s an integer", position,
                    SCALE_ATTRIBUTE, ZERO_POINT_ATTRIBUTE);
  tensor->scale = scale.ptr ? mlirFloatAttrGetValueDouble(scale) : 0;
  if (zero.ptr)
    tensor->zero_point = type_is_unsigned(mlirAttributeGetType(zero))
                             ? (int64_t)mlirIntegerAttrGetValueUInt(zero)
                             : mlirIntegerAttrGetValueInt(zero);
  return true;
}

static uint64_t hidden_offset(const Writer *w, int position) {
  return (uint64_t)position * (w->is_for_gpu ? ARTIFACT_ALIGNMENT : sizeof(uint64_t));
}

// Hidden results take the start of the arena, each by its position among all results. The planned
// buffers follow them.
static int64_t hidden_bytes(const Writer *w, EntryResults results) {
  int count = 0;
  for (int i = 0; i < results.count; i++)
    if (result_is_hidden(results.items[i].dictionary))
      count = i + 1;
  return round_up((int64_t)hidden_offset(w, count), ARTIFACT_ALIGNMENT);
}

static ArtifactSpan write_size_offsets(Writer *w, EntryResults results, EntryResult output) {
  int64_t offsets[MAX_RANK];
  int rank = shape_of(output.type).rank;
  bool is_bounded = false;
  for (int d = 0; d < rank; d++) {
    const char *size = result_bounded_by(output.dictionary, d);
    offsets[d] = size ? (int64_t)hidden_offset(w, entry_find_size(results, size)) : -1;
    is_bounded |= size != NULL;
  }
  return is_bounded ? write_table(w, offsets, rank, sizeof *offsets) : (ArtifactSpan){0};
}

static ArtifactSpan write_checks(Writer *w, EntryResults results) {
  VEC(ArtifactCheck) checks = {0};
  for (int i = 0; i < results.count; i++) {
    const char *message = result_check_message(results.items[i].dictionary);
    if (message)
      VEC_PUSH(w->b.arena, &checks, (ArtifactCheck){hidden_offset(w, i), write_string(w, message)});
  }
  return WRITE_VEC(w, checks);
}

// Also notes where each argument is, in `places`.
static bool write_signature(Writer *w, MlirOperation entry, EntryResults results, Map *places,
                            ArtifactEntry *record) {
  Arena *arena = w->b.arena;
  VEC(ArtifactTensor) tensors[2] = {0};
  Map input_names = {0};
  for (int i = 0, result = -1; i < op_argument_count(entry); i++) {
    bool is_output = argument_is_output(entry, i);
    result += is_output;
    if (is_output && result_is_hidden(results.items[result].dictionary)) {
      ArtifactBuffer place = {ARTIFACT_ARENA, 0, hidden_offset(w, result), sizeof(uint64_t)};
      map_put(arena, places, op_argument(entry, i).ptr, arena_copy(arena, &place, 1, sizeof place));
      continue;
    }
    MlirType type = value_type(op_argument(entry, i));
    Shape shape = shape_of(type);
    int number = tensors[is_output].count;
    const char *name = attribute_text(function_attribute(entry, "arg_attrs", i, NAME_ATTRIBUTE));
    if (!name)
      name = arena_printf(arena, "%s_%d", is_output ? "output" : "input", number);
    if (!is_output && strcmp(unique_name(arena, &input_names, name), name) != 0)
      return op_error(entry, "has two inputs called '%s'", name);
    ArtifactTensor tensor = {.name = write_string(w, name), .type = element_code(element_of(type))};
    tensor.shape = write_table(w, shape.dims, shape.rank, sizeof shape.dims[0]);
    if (is_output)
      tensor.size_offsets = write_size_offsets(w, results, results.items[result]);
    if (!describe_default(w, entry, i, &tensor) || !describe_quantisation(entry, i, &tensor))
      return false;
    VEC_PUSH(arena, &tensors[is_output], tensor);
    ArtifactBuffer place = {is_output ? ARTIFACT_OUTPUT : ARTIFACT_INPUT, (uint64_t)number, 0,
                            (uint64_t)shaped_type_bytes(type)};
    map_put(arena, places, op_argument(entry, i).ptr, arena_copy(arena, &place, 1, sizeof place));
  }
  record->inputs = WRITE_VEC(w, tensors[0]);
  record->outputs = WRITE_VEC(w, tensors[1]);
  return true;
}

static ArtifactStep write_step(Writer *w, MlirOperation launch, const Map *places,
                               const KernelRecord *kernel) {
  VEC(ArtifactBuffer) arguments = {0};
  for (int i = 0; i < op_operand_count(launch); i++)
    VEC_PUSH(w->b.arena, &arguments,
             *(const ArtifactBuffer *)map_get(places, op_operand(launch, i).ptr));
  const char *nodes = location_names(w->b.arena, op_location(launch));
  ArtifactStep step = {.kind = ARTIFACT_STEP_LAUNCH,
                       .kernel = kernel->number,
                       .macs = (uint64_t)op_int(launch, MACS_ATTRIBUTE, kernel->macs)};
  step.nodes = write_string(w, *nodes ? nodes : op_string(launch, "kernel"));
  step.arguments = WRITE_VEC(w, arguments);
  return step;
}

static bool write_entry(Writer *w, MlirOperation entry, ArtifactEntry *record) {
  Arena *arena = w->b.arena;
  Map places = {0};
  *record = (ArtifactEntry){.name = write_string(w, function_name(entry))};
  EntryResults results = entry_results(arena, entry);
  if (!verify_hidden_results(arena, entry) || !write_signature(w, entry, results, &places, record))
    return false;
  record->checks = write_checks(w, results);
  int64_t first_planned = hidden_bytes(w, results);
  ArtifactArena memory = {.device = w->is_for_gpu ? ARTIFACT_DEVICE_GPU : ARTIFACT_DEVICE_CPU,
                          .bytes = (uint64_t)first_planned};
  VEC(ArtifactStep) steps = {0};
  FOR_EACH_OP (op, op_body(entry)) {
    const KernelRecord *kernel =
        op_is(op, "loop.launch") ? map_get_string(&w->kernels, op_string(op, "kernel")) : NULL;
    bool is_planned = op_is(op, "loop.alloc") && op_int(op, "offset", -1) >= 0;
    if (kernel && !kernel->is_stream && strcmp(op_string(op, "device"), "npu") == 0)
      return op_error(op, "is on npu, but @%s is no stream", op_string(op, "kernel"));
    if (kernel) {
      VEC_PUSH(arena, &steps, write_step(w, op, &places, kernel));
      record->scratch_bytes =
          (uint64_t)max_i64((int64_t)record->scratch_bytes, kernel->scratch_bytes);
    } else if (is_planned || op_is(op, "loop.constant")) {
      int64_t bytes = shaped_type_bytes(value_type(op_result(op, 0)));
      int64_t offset = is_planned ? first_planned + op_int(op, "offset", 0)
                                  : weight_offset(w, op_attribute(op, "value"));
      ArtifactBuffer place = {is_planned ? ARTIFACT_ARENA : ARTIFACT_WEIGHTS, 0, (uint64_t)offset,
                              (uint64_t)bytes};
      map_put(arena, &places, op_result(op, 0).ptr, arena_copy(arena, &place, 1, sizeof place));
      if (is_planned)
        memory.bytes = (uint64_t)max_i64((int64_t)memory.bytes, offset + bytes);
    } else if (!op_is(op, "func.return")) {
      return op_error(op, "cannot be part of a host program; run --loop-outline-kernels and "
                          "--loop-plan-memory first");
    }
  }
  record->arenas = write_table(w, &memory, 1, sizeof memory);
  record->steps = WRITE_VEC(w, steps);
  return true;
}

static int64_t scratch_bytes(Arena *arena, MlirOperation kernel) {
  OpList allocs = op_collect(arena, kernel, "loop.alloc");
  int64_t bytes = 0;
  for (int i = 0; i < allocs.count; i++)
    if (op_int(allocs.items[i], "offset", -1) >= 0)
      bytes = max_i64(bytes, op_int(allocs.items[i], "offset", 0) +
                                 shaped_type_bytes(value_type(op_result(allocs.items[i], 0))));
  return bytes;
}

// A user's name may hold any byte, and may be that of a C library function.
static const char *exported_name(Arena *arena, Map *taken, const char *name) {
  char *symbol = arena_printf(arena, ARTIFACT_KERNEL_PREFIX "%.64s", name);
  for (char *at = symbol; *at; at++)
    if (!isascii(*at) || !isalnum((unsigned char)*at))
      *at = '_';
  return unique_name(arena, taken, symbol);
}

static void describe_stream(Writer *w, MlirOperation stream, ArtifactKernel *kernel) {
  MlirAttribute file = stream_encoding(stream);
  kernel->device = ARTIFACT_DEVICE_NPU;
  kernel->flops = 2 * (uint64_t)op_int(stream, MACS_ATTRIBUTE, 0);
  kernel->stream_offset = (uint64_t)weight_offset(w, file);
  kernel->stream_bytes = (uint64_t)shaped_type_bytes(mlirAttributeGetType(file));
}

static ArtifactDispatch write_dispatch(Writer *w, MlirOperation op) {
  VEC(uint64_t) buffers = {0};
  for (int i = 0, count = dispatch_buffer_count(op); i < count; i++)
    VEC_PUSH(w->b.arena, &buffers, (uint64_t)mlirBlockArgumentGetArgNumber(op_operand(op, i)));
  ArtifactDispatch dispatch = {.function = write_string(w, op_string(op, "function")),
                               .shared_bytes = (uint64_t)dispatch_shared_bytes(op),
                               .counter_count = (uint64_t)(op_operand_count(op) - buffers.count)};
  dispatch.buffers = WRITE_VEC(w, buffers);
  for (int i = 0; i < 3; i++) {
    dispatch.blocks[i] = (uint64_t)dispatch_extent(op, (GridAxis)(GRID_BLOCK_X + i));
    dispatch.threads[i] = (uint64_t)dispatch_extent(op, (GridAxis)(GRID_THREAD_X + i));
  }
  return dispatch;
}

static bool describe_dispatches(Writer *w, MlirOperation function, ArtifactKernel *kernel) {
  HostProgram program;
  if (!host_program_of(w->b.arena, function, &program))
    return false;
  VEC(ArtifactDispatch) dispatches = {0};
  for (int i = 0; i < program.dispatches.count; i++)
    VEC_PUSH(w->b.arena, &dispatches, write_dispatch(w, program.dispatches.items[i]));
  w->has_dispatches |= dispatches.count > 0;
  kernel->device = ARTIFACT_DEVICE_GPU;
  kernel->dispatches = WRITE_VEC(w, dispatches);
  kernel->sequence = WRITE_VEC(w, program.sequence);
  return true;
}

static bool write_gpu(Writer *w, MlirOperation module, const Gpu *gpu, ArtifactGpu *record) {
  const char *code = op_string(module, GPU_CODE_ATTRIBUTE);
  if (gpu->language == GPU_METAL)
    return ir_error(op_location(module), "the runtime cannot run Metal; use --emit source");
  if (device_module_of(module).ptr || (w->has_dispatches && !code))
    return ir_error(op_location(module), "the GPU's code is not encoded; run --gpu-encode first");
  *record = (ArtifactGpu){gpu->language == GPU_CUDA ? ARTIFACT_GPU_CUDA : ARTIFACT_GPU_OPENCL,
                          (uint64_t)gpu_compute_capability(gpu),
                          write_string(w, w->has_dispatches ? code : "")};
  mlirOperationRemoveAttributeByName(module, string_ref(GPU_CODE_ATTRIBUTE));
  return true;
}

static bool write_kernels(Writer *w, MlirOperation module, OpList kernels, ArtifactSpan *table) {
  Arena *arena = w->b.arena;
  Map taken = module_symbols(arena, module);
  VEC(ArtifactKernel) records = {0};
  for (int i = 0; i < kernels.count; i++) {
    MlirOperation kernel = kernels.items[i];
    KernelRecord record = {(uint64_t)i, scratch_bytes(arena, kernel),
                           op_int(kernel, MACS_ATTRIBUTE, 0), function_is_stream(kernel)};
    ArtifactKernel described = {.device = ARTIFACT_DEVICE_CPU,
                                .flops = (uint64_t)op_int(kernel, FLOPS_ATTRIBUTE, 0)};
    if (w->is_for_gpu && !describe_dispatches(w, kernel, &described))
      return false;
    map_put_string(arena, &w->kernels, function_name(kernel),
                   arena_copy(arena, &record, 1, sizeof record));
    const char *symbol = exported_name(arena, &taken, function_name(kernel));
    op_set_attribute(kernel, "sym_name", string_attribute(w->b.context, symbol));
    described.symbol = write_string(w, symbol);
    if (record.is_stream)
      describe_stream(w, kernel, &described);
    VEC_PUSH(arena, &records, described);
  }
  *table = WRITE_VEC(w, records);
  return true;
}

static void define_manifest(Writer *w, MlirOperation module) {
  Builder b = builder_at_start(&w->b, op_body(module));
  MlirType type = mlirLLVMArrayTypeGet(mlirIntegerTypeGet(b.context, 8), (unsigned)w->bytes.length);
  MlirStringRef bytes = mlirStringRefCreate(w->bytes.bytes, w->bytes.length);
  MlirOperation global = IR_OP(
      &b, "llvm.mlir.global", .regions = 1,
      ATTRIBUTES({"sym_name", string_attribute(b.context, ARTIFACT_MANIFEST_SYMBOL)},
                 {"global_type", mlirTypeAttrGet(type)}, {"constant", mlirUnitAttrGet(b.context)},
                 {"linkage", mlirLLVMLinkageAttrGet(b.context, MlirLLVMLinkageExternal)},
                 {"alignment", int_attribute(b.context, 8)},
                 {"value", mlirStringAttrGet(b.context, bytes)}));
  MlirBlock no_initializer = op_body(global);
  mlirBlockDetach(no_initializer);
  mlirBlockDestroy(no_initializer);
  if (w->weights.count)
    op_set_attribute(module, WEIGHTS_ATTRIBUTE,
                     mlirArrayAttrGet(b.context, w->weights.count, w->weights.items));
}

static bool write_manifest(Writer *w, MlirOperation module, OpList entries, OpList kernels) {
  Target *target = module_target(module);
  if (!target || !codegen_check_target(op_context(module), target)) {
    target_free(target);
    return false;
  }
  ArtifactHeader header = {.version = ARTIFACT_VERSION};
  memcpy(header.magic, ARTIFACT_MAGIC, sizeof header.magic);
  write_table(w, &header, 1, sizeof header);
  header.producer = write_string(w, "npuc " NPUC_VERSION);
  header.target = write_string(w, target_json(w->b.arena, target, TARGET_JSON_COMPACT));
  // A GPU's artifact has no code for the CPU.
  w->is_for_gpu = target->gpu;
  header.features =
      write_string(w, target->gpu ? "" : codegen_required_features(w->b.arena, target));
  bool succeeded = write_kernels(w, module, kernels, &header.kernels) &&
                   (!target->gpu || write_gpu(w, module, target->gpu, &header.gpu));
  target_free(target);
  if (!succeeded)
    return false;
  ArtifactEntry *records = ARENA_NEW(w->b.arena, ArtifactEntry, entries.count);
  for (int i = 0; i < entries.count; i++)
    if (!write_entry(w, entries.items[i], &records[i]))
      return false;
  if (w->repeated_bytes > MOST_REPEATED_BYTES)
    return ir_error(op_location(module),
                    "the constants that repeat one value would take %lld bytes in the artifact, "
                    "and the limit is %lld",
                    (long long)w->repeated_bytes, MOST_REPEATED_BYTES);
  header.entries = write_table(w, records, entries.count, sizeof *records);
  header.manifest_bytes = w->bytes.length;
  header.weight_bytes = (uint64_t)w->weight_bytes;
  memcpy(w->bytes.bytes, &header, sizeof header);
  return true;
}

static bool run(PassRun *run) {
  OpList entries = {0}, kernels = {0};
  FOR_EACH_OP (op, op_body(run->module))
    if (op_is(op, "llvm.mlir.global") &&
        strcmp(op_string(op, "sym_name"), ARTIFACT_MANIFEST_SYMBOL) == 0)
      return true;
  OpList functions = module_functions(run->arena, run->module);
  for (int i = 0; i < functions.count; i++) {
    MlirOperation function = functions.items[i];
    if (!function_is_on_buffers(function))
      return op_error(function, "is not on buffers; run --convert-te-to-loop first");
    for (int k = 0; k < op_argument_count(function); k++)
      if (!verify_shaped_type(function, run->arena, "argument",
                              value_type(op_argument(function, k)), true))
        return false;
    if (function_is_stream(function) && !stream_encoding(function).ptr)
      return op_error(function, "is a stream that is not encoded; run --npu-encode first");
    OpList *list = function_is_public(function) ? &entries : &kernels;
    VEC_PUSH(run->arena, list, function);
  }
  if (!entries.count)
    return ir_error(op_location(run->module),
                    "there is nothing to compile: an entry point is a public func.func");
  Writer w = {.b = run->builder, .bytes = {.arena = run->arena}};
  if (!write_manifest(&w, run->module, entries, kernels))
    return false;
  for (int i = 0; i < entries.count; i++)
    mlirOperationDestroy(entries.items[i]);
  for (int i = 0; w.is_for_gpu && i < kernels.count; i++)
    mlirOperationDestroy(kernels.items[i]);
  define_manifest(&w, run->module);
  return true;
}

const PassDef loop_to_manifest_pass = {
    .name = "convert-loop-to-manifest",
    .summary = "Replaces the entry points by the artifact's manifest, and lays out the weights.",
    .run = run,
};
