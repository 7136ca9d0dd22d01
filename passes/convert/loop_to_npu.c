// --convert-loop-to-npu turns each run of launches on the accelerator into one stream. Copies
// between scopes become DMA, tensorized nests matmuls, and other nests vector ops.
//
//   loop.launch @conv(%x, %w, %t) on npu         func.func private @main_stream(%x, %w, %y) {
//   loop.launch @pool(%t, %y) on npu       ->      npu.layer "conv";  npu.load ...;  npu.matmul ...
//                                                  npu.layer "pool";  ... }
//                                                loop.launch @main_stream(%x, %w, %y) on npu
#include "dialects/loop/loop.h"
#include "dialects/te/intrinsic.h"
#include "ir/function.h"
#include "passes/convert/npu/nest.h"
#include "passes/module_target.h"
#include "passes/passes.h"
#include "schedule/intrinsics/machine.h"

#include <string.h>

typedef struct {
  Builder b;
  Target *target;
  Map symbols, names;
  OpList kernels; // those that have become layers
} Converter;

// A buffer that lies within another.
typedef struct {
  MlirValue whole;
  int64_t offset;
} Portion;

// One stream while it is built.
typedef struct {
  OpList launches;
  Map members; // its launches
  MlirOperation function;
  Builder body;
  ValueList arguments; // the host's buffers
  Map buffers;         // the host's -> the stream's
  Map portions;        // the host's buffers that lie within others
  Map settled;         // the launches that have nothing left to do
} Assembly;

static MlirOperation kernel_of(const Converter *c, MlirOperation launch) {
  return symbols_find(&c->symbols, op_string(launch, "kernel"));
}

static bool is_layer(const Converter *c, MlirOperation op) {
  if (!op_is(op, "loop.launch") || strcmp(op_string(op, "device"), "npu") != 0)
    return false;
  MlirOperation kernel = kernel_of(c, op);
  return op_is(kernel, "func.func") && op_body(kernel).ptr &&
         !op_attribute(kernel, STREAM_ATTRIBUTE).ptr &&
         op_argument_count(kernel) == op_operand_count(op);
}

static bool is_private(Arena *arena, const Assembly *stream, MlirValue buffer) {
  OpList users = value_users(arena, buffer);
  bool is_own = op_is(value_definition(buffer), "loop.alloc");
  for (int i = 0; is_own && i < users.count; i++)
    is_own = map_get(&stream->members, users.items[i].ptr);
  return is_own;
}

static void add_argument(Assembly *stream, MlirValue buffer, bool is_output) {
  Arena *arena = stream->body.arena;
  VEC_PUSH(arena, &stream->arguments, buffer);
  value_map_put(arena, &stream->buffers, buffer,
                kernel_add_argument(arena, stream->function, value_type(buffer), is_output));
}

static void bind_buffers(const Converter *c, Assembly *stream) {
  Arena *arena = c->b.arena;
  Map written = {0};
  for (int i = 0; i < stream->launches.count; i++) {
    MlirOperation launch = stream->launches.items[i];
    for (int k = 0; k < op_operand_count(launch); k++)
      if (argument_is_output(kernel_of(c, launch), k))
        map_put(arena, &written, op_operand(launch, k).ptr, launch.ptr);
  }
  for (int i = 0; i < stream->launches.count; i++) {
    MlirOperation launch = stream->launches.items[i];
    for (int k = 0; k < op_operand_count(launch); k++) {
      MlirValue buffer = op_operand(launch, k);
      if (!map_get(&stream->buffers, buffer.ptr) && !is_private(arena, stream, buffer))
        add_argument(stream, buffer, map_get(&written, buffer.ptr));
    }
  }
}

// Whether one launch writes the buffer, and none uses it before that.
static bool is_written_once(const Converter *c, const Assembly *stream, MlirValue buffer) {
  int uses = 0;
  for (int i = 0; i < stream->launches.count; i++) {
    MlirOperation launch = stream->launches.items[i];
    for (int k = 0; k < op_operand_count(launch); k++)
      if (value_same(op_operand(launch, k), buffer) &&
          argument_is_output(kernel_of(c, launch), k) != !uses++)
        return false;
  }
  return true;
}

// The producers of a concatenation's operands can store them straight into its result.
static bool concatenate_in_place(const Converter *c, Assembly *stream, MlirOperation launch) {
  MlirOperation kernel = kernel_of(c, launch);
  ValueList buffers = op_operands(c->b.arena, launch);
  bool is_possible = kernel_only_copies(c->b.arena, kernel);
  for (int i = 0; is_possible && i < buffers.count; i++) {
    MlirValue buffer = buffers.items[i];
    is_possible = is_written_once(c, stream, buffer) && value_position(buffers, buffer) == i &&
                  (i == buffers.count - 1 || (is_private(c->b.arena, stream, buffer) &&
                                              !map_get(&stream->portions, buffer.ptr)));
  }
  if (!is_possible)
    return true;
  Arena arena = {0};
  Builder b = builder_new(&arena, c->b.context);
  WorkList works = {0};
  bool converted = kernel_instructions(&b, c->target->npu, kernel, &works);
  const int64_t *offsets =
      converted ? concatenation_offsets(&arena, c->target->npu, kernel, works) : NULL;
  for (int i = 0; offsets && i < buffers.count - 1; i++) {
    Portion portion = {buffers.items[buffers.count - 1], offsets[i]};
    map_put(c->b.arena, &stream->portions, buffers.items[i].ptr,
            arena_copy(c->b.arena, &portion, 1, sizeof portion));
  }
  if (offsets)
    map_put(c->b.arena, &stream->settled, launch.ptr, launch.ptr);
  arena_free(&arena);
  return converted;
}

static MlirValue allocate_like(Builder *b, MlirValue buffer) {
  return npu_alloc(b, op_string(value_definition(buffer), "name"), buffer_memory(buffer),
                   shaped_type_bytes(value_type(buffer)));
}

// What a buffer of the launch's kernel is in the stream.
static MlirValue stream_buffer(Assembly *stream, MlirOperation launch, Builder *layer, Map *own,
                               MlirValue buffer, int64_t *address) {
  MlirOperation definition = value_definition(buffer);
  if (!definition.ptr) {
    buffer = op_operand(launch, (int)mlirBlockArgumentGetArgNumber(buffer));
    for (const Portion *portion; (portion = map_get(&stream->portions, buffer.ptr));) {
      buffer = portion->whole;
      *address += portion->offset;
    }
    if (!map_get(&stream->buffers, buffer.ptr))
      value_map_put(stream->body.arena, &stream->buffers, buffer, allocate_like(layer, buffer));
    return value_map_get(&stream->buffers, buffer);
  }
  if (!map_get(own, buffer.ptr) && op_is(definition, "loop.constant")) {
    Builder host = builder_before(&stream->body, launch);
    MlirValue constant = op_result(ir_clone(&host, definition, NULL), 0);
    add_argument(stream, constant, false);
    value_map_put(layer->arena, own, buffer, value_map_get(&stream->buffers, constant));
  } else if (!map_get(own, buffer.ptr)) {
    value_map_put(layer->arena, own, buffer, allocate_like(layer, buffer));
  }
  return value_map_get(own, buffer);
}

static bool add_layer(const Converter *c, Assembly *stream, MlirOperation launch) {
  Arena arena = {0};
  Builder fresh = builder_new(&arena, c->b.context);
  Builder b = builder_at_end(&fresh, op_body(stream->function));
  b.location = op_location(launch);
  MlirOperation kernel = kernel_of(c, launch);
  WorkList works = {0};
  bool converted = map_get(&stream->settled, launch.ptr) ||
                   kernel_instructions(&b, c->target->npu, kernel, &works);
  npu_layer(&b, function_name(kernel), op_int(launch, MACS_ATTRIBUTE, 0));
  Map own = {0};
  for (int i = 0; converted && i < works.count; i++)
    for (int k = 0; !works.items[i].is_dropped && k < MAX_OPERANDS; k++) {
      MlirValue *buffer = &works.items[i].work.buffers[k];
      if (buffer->ptr)
        *buffer = stream_buffer(stream, launch, &b, &own, *buffer,
                                &works.items[i].work.instruction.operands[k].address);
    }
  for (int i = 0; converted && i < works.count; i++)
    if (!works.items[i].is_dropped)
      npu_build(&b, &works.items[i].work);
  arena_free(&arena);
  return converted;
}

static void replace_launches(Converter *c, const Assembly *stream, MlirLocation location) {
  Builder host = builder_after(&c->b, stream->launches.items[stream->launches.count - 1]);
  host.location = location;
  MlirOperation launch = loop_launch(&host, function_name(stream->function), stream->arguments);
  op_set_attribute(launch, "device", string_attribute(host.context, "npu"));
  for (int i = 0; i < stream->launches.count; i++) {
    VEC_PUSH(host.arena, &c->kernels, kernel_of(c, stream->launches.items[i]));
    mlirOperationDestroy(stream->launches.items[i]);
  }
}

static bool convert_run(Converter *c, MlirOperation entry, OpList launches) {
  Arena *arena = c->b.arena;
  if (!c->target && !(c->target = module_target(op_parent(entry))))
    return false;
  if (!c->target->npu)
    return op_error(launches.items[0], "runs on an NPU, but target '%s' has none; use --target npu",
                    c->target->name);
  Builder b = builder_before(&c->b, entry);
  const char *name =
      unique_name(arena, &c->names, arena_printf(arena, "%s_stream", function_name(entry)));
  Assembly stream = {.launches = launches, .function = ir_function(&b, name, (TypeList){0}, false)};
  op_set_attribute(stream.function, STREAM_ATTRIBUTE, mlirUnitAttrGet(b.context));
  stream.body = builder_at_end(&b, op_body(stream.function));
  MlirLocation *locations = ARENA_NEW(arena, MlirLocation, launches.count);
  for (int i = 0; i < launches.count; i++) {
    map_put(arena, &stream.members, launches.items[i].ptr, launches.items[i].ptr);
    locations[i] = op_location(launches.items[i]);
  }
  bind_buffers(c, &stream);
  for (int i = 0; i < launches.count; i++)
    if (!concatenate_in_place(c, &stream, launches.items[i]))
      return false;
  for (int i = 0; i < launches.count; i++)
    if (!add_layer(c, &stream, launches.items[i]))
      return false;
  ir_return(&stream.body, (ValueList){0});
  replace_launches(c, &stream,
                   mlirLocationFusedGet(b.context, launches.count, locations, NO_ATTRIBUTE));
  return true;
}

static bool convert_entry(Converter *c, MlirOperation entry) {
  OpList run = {0};
  bool has_streams = false;
  FOR_EACH_OP (op, op_body(entry)) {
    if (is_layer(c, op)) {
      VEC_PUSH(c->b.arena, &run, op);
    } else if (run.count && !op_result_count(op)) {
      if (!convert_run(c, entry, run))
        return false;
      run = (OpList){0};
      has_streams = true;
    }
  }
  FOR_EACH_OP (op, op_body(entry))
    if (has_streams && op_is(op, "loop.alloc") && !op_is_used(op))
      mlirOperationDestroy(op);
  return true;
}

static void erase_unlaunched_kernels(Converter *c, MlirOperation module) {
  OpList launches = op_collect(c->b.arena, module, "loop.launch");
  Map kept = {0};
  for (int i = 0; i < launches.count; i++)
    if (kernel_of(c, launches.items[i]).ptr)
      map_put(c->b.arena, &kept, kernel_of(c, launches.items[i]).ptr, module.ptr);
  for (int i = 0; i < c->kernels.count; i++) {
    MlirOperation kernel = c->kernels.items[i];
    if (map_get(&kept, kernel.ptr) || function_is_public(kernel))
      continue;
    map_put(c->b.arena, &kept, kernel.ptr, module.ptr);
    mlirOperationDestroy(kernel);
  }
  OpList marked = tensorized_loops(c->b.arena, module);
  MlirOperation intrinsic = intrinsic_lookup(module, MATRIX_INTRINSIC);
  for (int i = 0; i < marked.count; i++)
    intrinsic = strcmp(loop_intrinsic(marked.items[i]), MATRIX_INTRINSIC) ? intrinsic : NO_OP;
  if (intrinsic.ptr)
    mlirOperationDestroy(intrinsic);
}

static bool run(PassRun *run) {
  Converter c = {.b = run->builder,
                 .symbols = module_symbols(run->arena, run->module),
                 .names = module_symbols(run->arena, run->module)};
  OpList functions = module_functions(run->arena, run->module);
  bool converted = true;
  for (int i = 0; converted && i < functions.count; i++)
    converted = convert_entry(&c, functions.items[i]);
  if (converted && c.kernels.count)
    erase_unlaunched_kernels(&c, run->module);
  target_free(c.target);
  return converted;
}

const PassDef loop_to_npu_pass = {
    .name = "convert-loop-to-npu",
    .summary = "Unrolls each run of launches on the accelerator into one stream of `npu` ops.",
    .run = run,
};
