// --npu-legalize rewrites the ops of a stream into those that VTA has. It leaves other machines'
// streams alone. See docs/npu/vta.md.
//
//   npu.matmul overwrite %c, %a, %w              npu.vector fill %c, 0
//                                           ->   npu.matmul %c, %a, %w
//   npu.vector requantize i8 %y, i32 %c, 8, 1, 4 npu.vector add %c, %c, 16
//                                                npu.vector shift %c, %c, 4      (then max and min)
//   npu.store %Y, %y                             npu.store %Y, i32 %c
#include "passes/npu/vta/legalize.h"

#include "dialects/loop/loop.h"
#include "ir/constant.h"
#include "ir/function.h"
#include "passes/passes.h"
#include "support/integer.h"

#include <string.h>

bool vta_refuse(const Legalizer *l, const char *what, ...) {
  va_list arguments;
  va_start(arguments, what);
  const char *text = arena_vprintf(l->arena, what, arguments);
  va_end(arguments);
  return ir_error(op_location(l->current), "VTA cannot %s", text);
}

void vta_emit(Legalizer *l, const NpuWork *work) {
  VEC_PUSH(l->arena, &l->layer.ops, (LegalOp){.work = *work, .location = op_location(l->current)});
}

//===--- Constants ---===//

int64_t byte_pool_add(BytePool *pool, const void *bytes, int64_t length, int64_t alignment) {
  int64_t *offset = map_get_bytes(&pool->offsets, bytes, (size_t)length);
  if (offset)
    return *offset;
  while ((int64_t)pool->bytes.length % alignment)
    text_append(&pool->bytes, "", 1);
  offset = ARENA_NEW(pool->bytes.arena, int64_t, 1);
  *offset = (int64_t)pool->bytes.length;
  map_put_bytes(pool->bytes.arena, &pool->offsets, bytes, (size_t)length, offset);
  text_append(&pool->bytes, bytes, (size_t)length);
  return *offset;
}

static MlirType byte_type(const Legalizer *l) { return mlirIntegerTypeGet(l->builder.context, 8); }

void vta_load_constant(Legalizer *l, NpuWork *load, const void *bytes, int64_t length) {
  if (!l->pool_argument.ptr) // its size is set when it is known
    l->pool_argument =
        function_add_argument(l->function, buffer_type((Shape){0}, byte_type(l), NULL));
  load->buffers[1] = l->pool_argument;
  load->instruction.opcode = OPCODE_LOAD;
  load->instruction.width = length;
  load->instruction.operands[1].address = byte_pool_add(&l->pool, bytes, length, VTA_WEIGHT_BYTES);
}

static bool find_constants(Legalizer *l, MlirOperation launch) {
  for (int i = 0; i < op_operand_count(launch); i++) {
    MlirOperation constant = value_definition(op_operand(launch, i));
    if (!op_is(constant, "loop.constant"))
      continue;
    MlirStringRef *bytes = ARENA_NEW(l->arena, MlirStringRef, 1);
    if (!constant_bytes(l->arena, op_attribute(constant, "value"), op_location(constant), bytes))
      return false;
    map_put(l->arena, &l->constants, op_argument(l->function, i).ptr, bytes);
  }
  return true;
}

static void free_pool(void *arena) {
  Arena copy = *(Arena *)arena;
  arena_free(&copy);
}

static void pass_pool(Legalizer *l, OpList launches) {
  Shape shape = {1, {(int64_t)l->pool.bytes.length}};
  mlirValueSetType(l->pool_argument, buffer_type(shape, byte_type(l), NULL));
  function_update_type(l->function);
  Arena owner = {0};
  const void *data = arena_copy(&owner, l->pool.bytes.bytes, l->pool.bytes.length, 1);
  Arena *kept = ARENA_NEW(&owner, Arena, 1);
  *kept = owner;
  MlirAttribute elements =
      constant_attribute(tensor_type(shape, byte_type(l)), "vta_constants", data, free_pool, kept);
  for (int i = 0; i < launches.count; i++) {
    Builder b = builder_before(&l->builder, launches.items[i]);
    ValueList arguments = op_operands(l->arena, launches.items[i]);
    VEC_PUSH(l->arena, &arguments, loop_constant(&b, elements));
    mlirOperationSetOperands(launches.items[i], arguments.count, arguments.items);
  }
}

//===--- Layers ---===//

static void load_parameters(Legalizer *l, MlirValue buffer, int64_t offset, int64_t bytes) {
  NpuWork load = {.buffers = {buffer}};
  vta_load_constant(l, &load, l->layer.parameters.bytes.bytes + offset, bytes);
  npu_build(&l->builder, &load);
}

// A load of accumulators holds up the matrix engine, perhaps behind a long load of weights. So all
// parameters are loaded at the start if they fit, and otherwise each where it is needed.
static void build_layer(Legalizer *l) {
  int64_t total = (int64_t)l->layer.parameters.bytes.length, largest = 0, loaded = -1;
  bool all_fit = total <= l->layer.free_bytes;
  for (int i = 0; i < l->layer.ops.count; i++)
    largest = max_i64(largest, l->layer.ops.items[i].parameter_bytes);
  MlirValue parameters =
      total ? npu_alloc(&l->builder, "parameters", MEMORY_ACCUMULATOR, all_fit ? total : largest)
            : NO_VALUE;
  if (total && all_fit)
    load_parameters(l, parameters, 0, total);
  for (int i = 0; i < l->layer.ops.count; i++) {
    LegalOp *op = &l->layer.ops.items[i];
    l->builder.location = op->location;
    if (op->parameter_bytes) {
      op->work.buffers[2] = parameters;
      op->work.instruction.operands[2].address = all_fit ? op->parameter_offset : 0;
      if (!all_fit && loaded != op->parameter_offset)
        load_parameters(l, parameters, op->parameter_offset, op->parameter_bytes);
      loaded = op->parameter_offset;
    }
    npu_build(&l->builder, &op->work);
  }
}

static bool legalize_op(Legalizer *l, const GeneralOp *op) {
  l->current = op->op;
  switch (op->work.instruction.opcode) {
  case OPCODE_MATMUL:
    return vta_legalize_matmul(l, op);
  case OPCODE_VECTOR:
    return vta_legalize_vector(l, op);
  default:
    return vta_legalize_transfer(l, op);
  }
}

// Replaces the general ops from `first` up to `end` by ops that stand before `next_layer`.
static bool legalize_layer(Legalizer *l, const Machine *machine, int first, int end,
                           MlirOperation next_layer) {
  l->builder = builder_before(&l->builder, next_layer);
  l->builder.location = op_location(l->ops.items[first].op);
  l->layer.ops.count = 0;
  l->layer.identity = NO_VALUE;
  l->layer.parameters = (BytePool){.bytes = {.arena = l->arena}};
  l->layer.free_bytes = machine->sram_bytes[MEMORY_ACCUMULATOR];
  for (int i = 0; i < l->buffers.count; i++) {
    const SramBuffer *buffer = l->buffers.items[i];
    if (buffer->home == buffer && buffer->first_use < end && buffer->last_use >= first)
      l->layer.free_bytes -= buffer->room;
  }
  for (int i = first; i < end; i++)
    if (!legalize_op(l, &l->ops.items[i]))
      return false;
  build_layer(l);
  for (int i = first; i < end; i++)
    mlirOperationDestroy(l->ops.items[i].op);
  return true;
}

static bool legalize_layers(Legalizer *l, const Machine *machine) {
  int first = 0, end = 0;
  FOR_EACH_OP (op, op_body(l->function)) {
    if (end < l->ops.count && op_same(op, l->ops.items[end].op)) {
      end++;
    } else if (first < end && (op_is(op, "npu.layer") || !op_next(op).ptr)) {
      if (!legalize_layer(l, machine, first, end, op))
        return false;
      first = end;
    }
  }
  return true;
}

static void resize_buffers(Legalizer *l) {
  for (int i = 0; i < l->buffers.count; i++) {
    const SramBuffer *buffer = l->buffers.items[i];
    if (value_is_used(buffer->value))
      mlirValueSetType(buffer->value, buffer_type((Shape){1, {buffer->room}}, byte_type(l),
                                                  memory_name(MEMORY_ACCUMULATOR)));
    else
      mlirOperationDestroy(value_definition(buffer->value));
  }
}

static bool visit(Builder *b, MlirOperation function, void *data) {
  const OpList *all_launches = data;
  Machine machine;
  if (!function_is_stream(function) || !stream_machine(function, &machine) ||
      machine.isa != ISA_VTA)
    return true;
  Legalizer l = {.builder = *b, .arena = b->arena, .function = function};
  l.pool.bytes.arena = b->arena;
  OpList launches = {0};
  for (int i = 0; i < all_launches->count; i++)
    if (strcmp(op_string(all_launches->items[i], "kernel"), function_name(function)) == 0)
      VEC_PUSH(b->arena, &launches, all_launches->items[i]);
  if (launches.count == 1 && !find_constants(&l, launches.items[0]))
    return false;
  if (!vta_plan_buffers(&l) || !legalize_layers(&l, &machine))
    return false;
  resize_buffers(&l);
  if (l.pool_argument.ptr)
    pass_pool(&l, launches);
  return true;
}

static bool run(PassRun *run) {
  OpList launches = op_collect(run->arena, run->module, "loop.launch");
  return pass_each_function(run, visit, &launches);
}

const PassDef npu_legalize_pass = {
    .name = "npu-legalize",
    .summary = "Rewrites the ops of a stream for VTA into those that it has.",
    .run = run,
};
