// --npu-encode turns the body of each stream into the bytes of a stream file, and proves those free
// of races and deadlock.
//
//   npu.load ...
//   npu.push load -> matrix    ->    npu.encoded dense_resource<stream> : tensor<1024xi8>
//   ...
#include "dialects/loop/loop.h"
#include "passes/npu/streams.h"
#include "passes/passes.h"
#include "sim/npu.h"
#include "sim/verifier.h"
#include "sim/vta_encode.h"
#include "support/integer.h"

#include <string.h>

typedef struct {
  Arena *arena;
  const Machine *machine;
  MlirOperation function;
  VEC(Instruction) instructions;
  VEC(StreamLayer) layers;
  unsigned pops[ENGINE_COUNT]; // that wait for an instruction to carry them
  int last_work;               // the first instruction that a push may still join
  Footprint layer_buffers;
  Map noted; // the buffers that the layer has used
} Encoder;

static void add_instruction(Encoder *e, Instruction instruction) {
  instruction.pops = e->pops[instruction.engine];
  e->pops[instruction.engine] = 0;
  VEC_PUSH(e->arena, &e->instructions, instruction);
}

static void add_sync(Encoder *e, Engine engine) {
  add_instruction(e, (Instruction){.opcode = OPCODE_SYNC, .engine = engine});
}

// A token never moves past another engine's work, which could make a queue hold more than before.
static void flush_pops(Encoder *e, Engine except) {
  for (Engine engine = ENGINE_LOAD; engine < ENGINE_COUNT; engine++)
    if (engine != except && e->pops[engine])
      add_sync(e, engine);
}

static void add_token(Encoder *e, NpuToken token) {
  if (!token.is_push) {
    if (e->pops[token.to] >> token.from & 1)
      add_sync(e, token.to);
    e->pops[token.to] |= 1U << token.from;
    return;
  }
  int at = e->instructions.count - 1;
  while (at >= e->last_work && e->instructions.items[at].engine != token.from)
    at--;
  if (at < e->last_work || e->pops[token.from] ||
      e->instructions.items[at].pushes >> token.to & 1) {
    at = e->instructions.count;
    add_sync(e, token.from);
  }
  e->instructions.items[at].pushes |= 1U << token.to;
}

typedef VEC(const char *) NodeNames;

static void collect_nodes(Arena *arena, MlirLocation location, Map *seen, NodeNames *nodes) {
  if (mlirLocationIsAFused(location)) {
    unsigned count = mlirLocationFusedGetNumLocations(location);
    MlirLocation *parts = ARENA_NEW(arena, MlirLocation, count);
    mlirLocationFusedGetLocations(location, parts);
    for (unsigned i = 0; i < count; i++)
      collect_nodes(arena, parts[i], seen, nodes);
    return;
  }
  const char *name = location_names(arena, location);
  if (*name && !map_get_string(seen, name))
    VEC_PUSH(arena, nodes, unique_name(arena, seen, name));
}

static void open_layer(Encoder *e, MlirOperation op, const char *name) {
  NodeNames nodes = {0};
  Map seen = {0};
  collect_nodes(e->arena, op_location(op), &seen, &nodes);
  VEC_PUSH(e->arena, &e->layers,
           (StreamLayer){.name = name,
                         .nodes = nodes.items,
                         .node_count = nodes.count,
                         .first_instruction = e->layers.count ? e->instructions.count : 0,
                         .macs = op_int(op, "macs", 0)});
  footprint_clear(&e->layer_buffers);
  e->noted = (Map){0};
}

static void note_buffer(Encoder *e, MlirValue buffer) {
  if (map_get(&e->noted, buffer.ptr))
    return;
  value_map_put(e->arena, &e->noted, buffer, buffer);
  Memory memory = npu_memory(buffer);
  if (memory == MEMORY_DRAM)
    return;
  footprint_read(&e->layer_buffers,
                 (AccessPattern){.memory = memory,
                                 .address = npu_address(buffer),
                                 .width = shaped_type_bytes(value_type(buffer))});
  ByteRanges used = e->layer_buffers.reads[memory];
  int64_t *peak = &e->layers.items[e->layers.count - 1].peak_bytes[memory];
  *peak = 0;
  for (int i = 0; i < used.count; i++)
    *peak += used.items[i].end - used.items[i].begin;
}

// Saturates.
static int64_t add_macs(int64_t macs, const Machine *machine, const Instruction *matmul) {
  int64_t product = machine->matrix.size * machine->matrix.size;
  for (int i = 0; i < matmul->loop_count; i++)
    if (!checked_mul(product, matmul->extents[i], &product))
      return MAX_ELEMENTS * 64;
  return min_i64(macs + min_i64(product, MAX_ELEMENTS * 64), MAX_ELEMENTS * 64);
}

// Work before the first marker is a layer that is named after the function.
static void gather(Encoder *e) {
  bool is_marked = false;
  FOR_EACH_OP (op, op_body(e->function)) {
    Instruction instruction;
    NpuToken token;
    if (read_placed(op, e->machine, &instruction)) {
      if (!e->layers.count)
        open_layer(e, e->function, function_name(e->function));
      if (!is_marked && instruction.opcode == OPCODE_MATMUL)
        e->layers.items[0].macs = add_macs(e->layers.items[0].macs, e->machine, &instruction);
      for (int i = 0; i < op_operand_count(op); i++)
        note_buffer(e, op_operand(op, i));
      flush_pops(e, instruction.engine);
      e->last_work = e->instructions.count;
      add_instruction(e, instruction);
    } else if (npu_read_token(op, &token)) {
      add_token(e, token);
    } else if (op_is(op, "npu.layer")) {
      is_marked = true;
      open_layer(e, op, op_string(op, "name"));
    }
  }
  flush_pops(e, ENGINE_COUNT);
}

static const char *own_name(MlirValue buffer) {
  MlirOperation owner = value_owner(buffer);
  if (mlirValueIsAOpResult(buffer))
    return op_string(owner, "name");
  return attribute_text(function_attribute(
      owner, "arg_attrs", (int)mlirBlockArgumentGetArgNumber(buffer), NAME_ATTRIBUTE));
}

// Null when nothing launches it with the right number of arguments.
static MlirOperation first_launch(Arena *arena, MlirOperation stream) {
  OpList functions = module_functions(arena, op_parent(stream));
  for (int i = 0; i < functions.count; i++)
    if (function_is_public(functions.items[i]))
      FOR_EACH_OP (op, op_body(functions.items[i]))
        if (op_is(op, "loop.launch") && op_operand_count(op) == op_argument_count(stream) &&
            strcmp(op_string(op, "kernel"), function_name(stream)) == 0)
          return op;
  return NO_OP;
}

static int64_t end_in_dram(MlirValue buffer) {
  return npu_memory(buffer) == MEMORY_DRAM
             ? npu_address(buffer) + shaped_type_bytes(value_type(buffer))
             : 0;
}

static void describe_dram(const Encoder *e, Stream *stream) {
  MlirOperation function = e->function, launch = first_launch(e->arena, function);
  StreamBinding *bindings = ARENA_NEW(e->arena, StreamBinding, op_argument_count(function));
  Map names = {0};
  for (int i = 0; i < op_argument_count(function); i++) {
    MlirValue argument = op_argument(function, i);
    const char *name = own_name(argument);
    if (!name && launch.ptr)
      name = own_name(op_operand(launch, i));
    name = unique_name(e->arena, &names, name ? name : arena_printf(e->arena, "argument_%d", i));
    bindings[i] =
        (StreamBinding){name, npu_address(argument), shaped_type_bytes(value_type(argument)),
                        argument_is_output(function, i)};
    stream->dram_bytes = max_i64(stream->dram_bytes, end_in_dram(argument));
  }
  FOR_EACH_OP (op, op_body(function))
    if (op_result_count(op))
      stream->dram_bytes = max_i64(stream->dram_bytes, end_in_dram(op_result(op, 0)));
  stream->dram_bytes = round_up(stream->dram_bytes, npu_granule(e->machine, MEMORY_DRAM));
  stream->bindings = bindings;
  stream->binding_count = op_argument_count(function);
}

static NpucError *encode_npu(const Encoder *e, Stream *stream) {
  Text code = {.arena = e->arena};
  for (int i = 0; i < e->instructions.count; i++) {
    const char *problem = instruction_check_form(&e->instructions.items[i]);
    if (problem)
      return error_new("instruction %d (%s): %s", i,
                       instruction_mnemonic(&e->instructions.items[i]), problem);
    instruction_encode(&e->instructions.items[i], &code);
  }
  stream->code = (const uint8_t *)text_string(&code);
  stream->code_bytes = (int64_t)code.length;
  return NULL;
}

// The micro-ops go after everything else in DRAM.
static NpucError *encode_vta(const Encoder *e, Stream *stream) {
  VtaCode result;
  const char *problem = vta_encode(e->arena, e->machine, e->instructions.items,
                                   e->instructions.count, stream->dram_bytes, &result);
  if (problem)
    return error_new("instruction %d (%s): %s", result.failed,
                     instruction_mnemonic(&e->instructions.items[result.failed]), problem);
  for (int i = 0; i < e->layers.count; i++)
    e->layers.items[i].first_instruction = result.starts[e->layers.items[i].first_instruction];
  stream->code = (const uint8_t *)text_string(&result.code);
  stream->code_bytes = (int64_t)result.code.length;
  stream->data = (const uint8_t *)text_string(&result.data);
  stream->data_bytes = (int64_t)result.data.length;
  stream->data_address = stream->dram_bytes;
  stream->dram_bytes += round_up(stream->data_bytes, npu_granule(e->machine, MEMORY_DRAM));
  return NULL;
}

static void replace_body(const Builder *builder, MlirOperation function, Text file) {
  OpList ops = op_collect(builder->arena, function, NULL);
  for (int i = ops.count - 2; i >= 0; i--)
    mlirOperationDestroy(ops.items[i]);
  Builder b = builder_before(builder, op_terminator(function));
  npu_encoded(&b, file.bytes, (int64_t)file.length);
}

static bool encode(Builder *b, MlirOperation function, const Machine *machine) {
  if (!require_addresses(function))
    return false;
  Encoder e = {b->arena, machine, function, .layer_buffers = {.arena = b->arena}};
  gather(&e);
  Stream stream = {.machine = *machine, .layers = e.layers.items, .layer_count = e.layers.count};
  describe_dram(&e, &stream);
  NpucError *error = machine->isa == ISA_VTA ? encode_vta(&e, &stream) : encode_npu(&e, &stream);
  if (!error)
    error = stream_check(&stream);
  if (!error)
    error = stream_verify(&stream);
  if (error) {
    ir_error(op_location(function), "stream @%s: %s", function_name(function),
             npuc_error_message(error));
    npuc_error_free(error);
    return false;
  }
  int64_t macs = 0;
  for (int i = 0; i < e.layers.count; i++)
    macs = min_i64(macs + e.layers.items[i].macs, INT64_MAX / 4);
  op_set_attribute(function, MACS_ATTRIBUTE, int_attribute(b->context, macs));
  Text file = {.arena = b->arena};
  stream_write(&stream, &file);
  replace_body(b, function, file);
  return true;
}

static bool run(PassRun *run) { return pass_each_stream(run, encode); }

const PassDef npu_encode_pass = {
    .name = "npu-encode",
    .summary = "Encodes each stream, and proves it free of races and deadlock.",
    .run = run,
};
