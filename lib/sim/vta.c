// The table of VTA's instruction set: what is legal, what it touches and how long it takes.
//
// An instruction is legal only if VTA's simulator, its Chisel design and its HLS design agree on
// what it does.
#include "sim/vta.h"

#include "support/integer.h"

#include <inttypes.h>
#include <string.h>

// What the matrix engine has done so far.
typedef struct {
  const uint8_t **micro_ops;    // for each entry: its bytes, or NULL
  bool is_stale[VTA_MAX_TILES]; // the output buffer does not hold this accumulator
} State;

static bool is_transfer(const VtaInstruction *instruction) {
  return instruction->opcode == VTA_LOAD || instruction->opcode == VTA_STORE;
}

//===--- Transfers ---===//

static int64_t padded_rows(const VtaInstruction *transfer) {
  return transfer->row_pads[0] + transfer->rows + transfer->row_pads[1];
}

static int64_t padded_tiles(const VtaInstruction *transfer) {
  return padded_rows(transfer) *
         (transfer->column_pads[0] + transfer->columns + transfer->column_pads[1]);
}

static AccessPattern sram_access(const VtaInstruction *transfer) {
  VtaBuffer buffer = transfer->opcode == VTA_STORE ? VTA_ACCUMULATORS : (VtaBuffer)transfer->buffer;
  return (AccessPattern){.memory = vta_memory(buffer),
                         .address = transfer->sram * vta_tile_bytes(buffer),
                         .width = padded_tiles(transfer) * vta_tile_bytes(buffer)};
}

static AccessPattern dram_access(const VtaInstruction *transfer, int64_t *stride_storage) {
  int64_t tile = vta_tile_bytes((VtaBuffer)transfer->buffer);
  *stride_storage = transfer->stride * tile;
  return (AccessPattern){MEMORY_DRAM, transfer->dram * tile, transfer->columns * tile,
                         1,           &transfer->rows,       stride_storage};
}

static const char *past_end(Arena *arena, Memory memory, int64_t end, int64_t bytes) {
  return arena_printf(arena, "it reaches byte %" PRId64 " of %s, which has %" PRId64, end,
                      memory_name(memory), bytes);
}

static const char *load_micro_ops(Analysis *analysis, const VtaInstruction *load) {
  const Stream *stream = analysis->stream;
  int64_t offset = (load->dram * VTA_MICRO_OP_BYTES) - stream->data_address;
  if (load->rows != 1)
    return "micro-ops are loaded as a single row";
  if (offset < 0 || offset + (load->columns * VTA_MICRO_OP_BYTES) > stream->data_bytes)
    return "micro-ops must come from the stream's data section";
  // A copy, so that no store can change them after they have been checked.
  const uint8_t *copy =
      arena_copy(analysis->arena, stream->data + offset, (size_t)load->columns, VTA_MICRO_OP_BYTES);
  for (int64_t i = 0; i < load->columns; i++)
    ((State *)analysis->state)->micro_ops[load->sram + i] = copy + (i * VTA_MICRO_OP_BYTES);
  return NULL;
}

static const char *analyze_transfer(Analysis *analysis, const VtaInstruction *transfer,
                                    Operation *operation) {
  if (!transfer->columns)
    return NULL;
  if (!transfer->rows)
    return "a transfer with columns needs rows";
  const Stream *stream = analysis->stream;
  int64_t stride;
  AccessPattern sram = sram_access(transfer), dram = dram_access(transfer, &stride);
  int64_t capacity = stream->machine.sram_bytes[sram.memory];
  if (access_end(sram) > capacity)
    return past_end(analysis->arena, sram.memory, access_end(sram), capacity);
  if (access_end(dram) > stream->dram_bytes)
    return past_end(analysis->arena, MEMORY_DRAM, access_end(dram), stream->dram_bytes);
  int64_t tiles = padded_tiles(transfer), pads = tiles - (transfer->rows * transfer->columns);
  if (pads && (transfer->buffer == VTA_WEIGHTS || transfer->buffer == VTA_MICRO_OPS))
    return "VTA's HLS design pads only activations and accumulators";

  operation->steps = padded_rows(transfer);
  operation->cost = (InstructionCost){
      .has_latency = true,
      .dram_bytes = access_charged_bytes(&stream->machine, dram),
      .cycles = ceil_div(pads * vta_tile_bytes((VtaBuffer)transfer->buffer),
                         stream->machine.dma.pad_bytes_per_cycle),
  };
  State *state = analysis->state;
  for (int64_t i = transfer->sram; i < transfer->sram + tiles; i++) {
    if (transfer->buffer == VTA_ACCUMULATORS)
      state->is_stale[i] = true;
    if (transfer->buffer == VTA_OUTPUTS && state->is_stale[i])
      return arena_printf(analysis->arena,
                          "accumulator %" PRId64 " comes from a load or a reset, which leave it "
                          "out of the output buffer",
                          i);
  }
  return transfer->buffer == VTA_MICRO_OPS ? load_micro_ops(analysis, transfer) : NULL;
}

//===--- GEMM and ALU ---===//

static int index_count(const VtaInstruction *instruction) {
  if (instruction->opcode == VTA_ALU)
    return 2;
  return instruction->is_reset ? 1 : VTA_INDEX_COUNT;
}

static VtaBuffer indexed_buffer(const VtaInstruction *instruction, int index) {
  if (index == VTA_DESTINATION || instruction->opcode == VTA_ALU)
    return VTA_ACCUMULATORS;
  return index == VTA_SOURCE ? VTA_INPUTS : VTA_WEIGHTS;
}

// Makes `marks` non-zero for each tile that an index takes, in time that the loops do not affect.
static void mark_tiles(const VtaWork *work, int index, int16_t marks[VTA_MAX_TILES]) {
  const VtaInstruction *instruction = &work->instruction;
  memset(marks, 0, VTA_MAX_TILES * sizeof *marks);
  for (int64_t i = 0; i < instruction->end - instruction->begin; i++)
    marks[vta_micro_op(work->micro_ops, i).indices[index]] = 1;
  for (int loop = 0; loop < 2; loop++) {
    int64_t factor = instruction->factors[index][loop];
    // A mark counts the iterations that remain, its own among them.
    for (int64_t tile = 0; factor && tile < VTA_MAX_TILES; tile++)
      if (marks[tile])
        marks[tile] = (int16_t)instruction->loops[loop];
      else if (tile >= factor && marks[tile - factor])
        marks[tile] = (int16_t)(marks[tile - factor] - 1);
  }
}

static const char *find_micro_ops(Analysis *analysis, VtaWork *work) {
  const VtaInstruction *instruction = &work->instruction;
  int64_t capacity = analysis->stream->machine.sram_bytes[MEMORY_MICRO_OP];
  if (instruction->end * VTA_MICRO_OP_BYTES > capacity)
    return past_end(analysis->arena, MEMORY_MICRO_OP, instruction->end * VTA_MICRO_OP_BYTES,
                    capacity);
  const uint8_t **places = ((State *)analysis->state)->micro_ops + instruction->begin;
  int64_t length = instruction->end - instruction->begin;
  bool is_contiguous = true;
  for (int64_t i = 0; i < length; i++) {
    if (!places[i])
      return arena_printf(analysis->arena, "micro-op %" PRId64 " has not been loaded",
                          instruction->begin + i);
    is_contiguous &= i == 0 || places[i] == places[i - 1] + VTA_MICRO_OP_BYTES;
  }
  work->micro_ops = places[0];
  if (!is_contiguous) {
    Text copy = {.arena = analysis->arena};
    for (int64_t i = 0; i < length; i++)
      text_append(&copy, places[i], VTA_MICRO_OP_BYTES);
    work->micro_ops = (const uint8_t *)copy.bytes;
  }
  return NULL;
}

static const char *check_micro_op(Analysis *analysis, const VtaWork *work, int64_t position) {
  const VtaInstruction *instruction = &work->instruction;
  VtaMicroOp micro_op = vta_micro_op(work->micro_ops, position);
  for (int index = 0; index < index_count(instruction); index++) {
    VtaBuffer buffer = indexed_buffer(instruction, index);
    int64_t last = micro_op.indices[index];
    for (int loop = 0; loop < 2; loop++)
      last += (instruction->loops[loop] - 1) * instruction->factors[index][loop];
    int64_t end = (last + 1) * vta_tile_bytes(buffer);
    int64_t capacity = analysis->stream->machine.sram_bytes[vta_memory(buffer)];
    if (end > capacity)
      return past_end(analysis->arena, vta_memory(buffer), end, capacity);
  }
  int64_t destination = micro_op.indices[VTA_DESTINATION];
  for (int64_t before = max_i64(position - VTA_WRITE_DISTANCE + 1, 0); before < position; before++)
    if (vta_micro_op(work->micro_ops, before).indices[VTA_DESTINATION] == destination)
      return arena_printf(analysis->arena,
                          "micro-ops %" PRId64 " and %" PRId64 " both write accumulator %" PRId64
                          ", and must be at least %d apart",
                          instruction->begin + before, instruction->begin + position, destination,
                          VTA_WRITE_DISTANCE);
  if (instruction->has_immediate &&
      (micro_op.indices[VTA_SOURCE] != destination ||
       memcmp(instruction->factors[VTA_SOURCE], instruction->factors[VTA_DESTINATION],
              sizeof instruction->factors[0]) != 0))
    return "with an immediate the source must equal the destination, because VTA's Chisel design "
           "reads the one and its simulator the other";
  return NULL;
}

static const char *analyze_compute(Analysis *analysis, VtaWork *work, Operation *operation) {
  const VtaInstruction *instruction = &work->instruction;
  int64_t length = instruction->end - instruction->begin;
  if (length <= 0 || !instruction->loops[0] || !instruction->loops[1])
    return "it needs at least one micro-op, and one iteration of each loop";
  if (instruction->alu_op == VTA_SHIFT &&
      (instruction->immediate > VTA_MAX_SHIFT || instruction->immediate < -VTA_MAX_LEFT_SHIFT))
    return "VTA's HLS design shifts only by -16 to 15";
  const char *problem = find_micro_ops(analysis, work);
  for (int64_t i = 0; !problem && i < length; i++)
    problem = check_micro_op(analysis, work, i);
  if (problem)
    return problem;

  int16_t marks[VTA_MAX_TILES];
  mark_tiles(work, VTA_DESTINATION, marks);
  State *state = analysis->state;
  for (int tile = 0; tile < VTA_MAX_TILES; tile++)
    if (marks[tile])
      state->is_stale[tile] = instruction->is_reset;

  const Machine *machine = &analysis->stream->machine;
  operation->steps = length * instruction->loops[0] * instruction->loops[1];
  operation->cost.cycles =
      instruction->opcode == VTA_GEMM
          ? machine->matrix.fill_cycles + operation->steps
          : machine->vector.fill_cycles + (operation->steps * machine->vector.cycles_per_op);
  return NULL;
}

static void add_tiles(const VtaWork *work, int index, Footprint *footprint) {
  int16_t marks[VTA_MAX_TILES];
  mark_tiles(work, index, marks);
  VtaBuffer buffer = indexed_buffer(&work->instruction, index);
  for (int begin = 0, end = 0; begin < VTA_MAX_TILES; begin = ++end) {
    while (end < VTA_MAX_TILES && marks[end])
      end++;
    if (begin == end)
      continue;
    AccessPattern access = {.memory = vta_memory(buffer),
                            .address = begin * vta_tile_bytes(buffer),
                            .width = (end - begin) * vta_tile_bytes(buffer)};
    if (!work->instruction.is_reset)
      footprint_read(footprint, access);
    if (index == VTA_DESTINATION)
      footprint_write(footprint, access);
  }
}

//===--- The table ---===//

static const char *decode(const uint8_t *bytes, int64_t available, Operation *operation) {
  (void)available;
  VtaInstruction instruction;
  const char *problem = vta_unpack(bytes, &instruction);
  if (problem)
    return problem;
  *operation = (Operation){.bytes = bytes,
                           .size = VTA_INSTRUCTION_BYTES,
                           .mnemonic = vta_mnemonic(&instruction),
                           .engine = vta_engine(&instruction),
                           .pops = instruction.pops,
                           .pushes = instruction.pushes};
  return NULL;
}

static const char *analyze(Analysis *analysis, Operation *operation) {
  const Stream *stream = analysis->stream;
  if (!analysis->state) {
    State *state = ARENA_NEW(analysis->arena, State, 1);
    state->micro_ops = ARENA_NEW(analysis->arena, const uint8_t *,
                                 stream->machine.sram_bytes[MEMORY_MICRO_OP] / VTA_MICRO_OP_BYTES);
    analysis->state = state;
  }
  VtaWork *work = ARENA_NEW(analysis->arena, VtaWork, 1);
  operation->detail = work;
  const char *problem = vta_unpack(operation->bytes, &work->instruction);
  if (problem)
    return problem;
  bool is_last = operation->bytes + operation->size == stream->code + stream->code_bytes;
  if (is_last != (work->instruction.opcode == VTA_FINISH))
    return "a VTA stream has one finish, at its end";
  operation->signals_end = is_last;
  if (is_last)
    return NULL;
  return is_transfer(&work->instruction) ? analyze_transfer(analysis, &work->instruction, operation)
                                         : analyze_compute(analysis, work, operation);
}

static void add_footprint(const Machine *machine, const Operation *operation,
                          Footprint *footprint) {
  (void)machine;
  if (!operation->steps)
    return;
  const VtaWork *work = operation->detail;
  const VtaInstruction *instruction = &work->instruction;
  if (is_transfer(instruction)) {
    int64_t stride;
    AccessPattern sram = sram_access(instruction), dram = dram_access(instruction, &stride);
    footprint_read(footprint, instruction->opcode == VTA_LOAD ? dram : sram);
    footprint_write(footprint, instruction->opcode == VTA_LOAD ? sram : dram);
    return;
  }
  footprint_read(footprint, (AccessPattern){.memory = MEMORY_MICRO_OP,
                                            .address = instruction->begin * VTA_MICRO_OP_BYTES,
                                            .width = (instruction->end - instruction->begin) *
                                                     VTA_MICRO_OP_BYTES});
  for (int index = 0; index < index_count(instruction); index++)
    add_tiles(work, index, footprint);
}

static void print(const Operation *operation, Text *text) {
  VtaInstruction instruction;
  if (!vta_unpack(operation->bytes, &instruction))
    vta_print(&instruction, text);
}

static void parse(Words *words, unsigned pops, unsigned pushes, Text *code) {
  VtaInstruction instruction;
  vta_parse(words, &instruction);
  instruction.pops = pops;
  instruction.pushes = pushes;
  uint8_t bytes[VTA_INSTRUCTION_BYTES];
  const char *problem = vta_pack(&instruction, bytes);
  if (problem)
    words_fail(words, "%s", problem);
  else
    text_append(code, bytes, sizeof bytes);
}

static const char *relocate(uint8_t *bytes, int64_t base) {
  VtaInstruction instruction;
  const char *problem = vta_unpack(bytes, &instruction);
  if (problem || !is_transfer(&instruction) || !instruction.columns)
    return problem;
  if (base < 0 || base % VTA_WEIGHT_BYTES)
    return "VTA's image must start at a multiple of 256";
  instruction.dram += base / vta_tile_bytes((VtaBuffer)instruction.buffer);
  return vta_pack(&instruction, bytes) ? "the address is too high for VTA" : NULL;
}

const InstructionSet vta_instruction_set = {
    .name = "vta",
    .partners =
        {
            [ENGINE_LOAD] = 1U << ENGINE_MATRIX,
            [ENGINE_MATRIX] = 1U << ENGINE_LOAD | 1U << ENGINE_STORE,
            [ENGINE_STORE] = 1U << ENGINE_MATRIX,
        },
    .decode = decode,
    .analyze = analyze,
    .footprint = add_footprint,
    .execute = vta_execute,
    .print = print,
    .parse = parse,
    .relocate = relocate,
};
