// Streams of the instruction set "npu", against references that go byte by byte.
#include "testing.h"

#include "sim/assembly.h"
#include "sim/npu.h"
#include "sim/simulator.h"
#include "sim/verifier.h"
#include "support/map.h"
#include "support/random.h"
#include "target/target.h"

static Machine default_machine(void) {
  Machine machine;
  assert_succeeds(machine_load("npu", NULL, 0, &machine));
  return machine;
}

// Often 0 or small, and otherwise of up to `bits` bits.
static int64_t any_number(Random *random, int bits) {
  return random_below(random, INT64_C(1) << random_below(random, bits + 1));
}

static void place_operand(Random *random, int bits, int loop_count, InstructionOperand *operand) {
  operand->address = any_number(random, bits);
  for (int i = 0; i < loop_count; i++)
    operand->strides[i] = any_number(random, bits);
}

static void choose_vector(Random *random, Instruction *instruction) {
  VectorOp op = instruction->vector.op = random_below(random, VECTOR_OP_COUNT);
  for (int i = 0; i < instruction_operand_count(instruction); i++) {
    InstructionOperand *operand = &instruction->operands[i];
    operand->kind = OPERAND_I8 + random_below(random, 3);
    if (operand->kind == OPERAND_IMMEDIATE) {
      operand->immediate = (int32_t)random_next(random);
    } else {
      operand->memory = MEMORY_ACTIVATION + random_below(random, 3);
      operand->is_broadcast = i && random_below(random, 2);
    }
  }
  if (op == VECTOR_REQUANTIZE) {
    instruction->vector.zero_point = (int32_t)random_next(random);
    instruction->vector.min = (int32_t)-any_number(random, 30);
    instruction->vector.max = (int32_t)any_number(random, 30);
  }
}

static void choose_matmul(Random *random, int bits, Instruction *instruction) {
  static const Memory memories[] = {MEMORY_ACCUMULATOR, MEMORY_ACTIVATION, MEMORY_WEIGHT};
  for (int i = 0; i < 3; i++) {
    instruction->operands[i].kind = i ? OPERAND_I8 : OPERAND_I32;
    instruction->operands[i].memory = memories[i];
  }
  instruction->width = 0;
  instruction->matrix.overwrites = random_below(random, 2);
  instruction->matrix.is_transposed = random_below(random, 2);
  instruction->matrix.row_stride = any_number(random, bits);
}

static void choose_transfer(Random *random, int bits, Instruction *instruction) {
  bool is_load = instruction->opcode == OPCODE_LOAD;
  instruction->operands[0].kind = instruction->operands[1].kind = OPERAND_I8;
  instruction->operands[!is_load].memory = MEMORY_ACTIVATION + random_below(random, 3);
  if (!is_load || random_below(random, 2))
    return;
  for (int i = 0; i <= instruction->loop_count; i++) {
    instruction->padding.before[i] = any_number(random, bits);
    instruction->padding.after[i] = 1 + any_number(random, bits);
  }
  instruction->padding.value = (int8_t)random_next(random);
}

// It may be of the wrong form.
static void choose_instruction(Random *random, Instruction *instruction) {
  memset(instruction, 0, sizeof *instruction);
  int bits = (int[]){15, 31, 39}[random_below(random, 3)];
  Opcode opcode = instruction->opcode = random_below(random, OPCODE_VECTOR + 1);
  instruction->engine = opcode ? opcode_engine(opcode) : (Engine)random_below(random, ENGINE_COUNT);
  instruction->pops = random_below(random, 16) & ~(1U << instruction->engine);
  instruction->pushes = random_below(random, 16) & ~(1U << instruction->engine);
  if (opcode == OPCODE_SYNC)
    return;
  instruction->loop_count = random_below(random, opcode < OPCODE_MATMUL ? 3 : MAX_LOOPS + 1);
  for (int i = 0; i < instruction->loop_count; i++)
    instruction->extents[i] = 1 + any_number(random, bits);
  instruction->width = 1 + any_number(random, bits);
  if (opcode == OPCODE_VECTOR)
    choose_vector(random, instruction);
  else if (opcode == OPCODE_MATMUL)
    choose_matmul(random, bits, instruction);
  else
    choose_transfer(random, bits, instruction);
  for (int i = 0; i < instruction_operand_count(instruction); i++) {
    bool is_table = instruction->vector.op == VECTOR_LOOKUP && i == 2;
    if (instruction->operands[i].kind != OPERAND_IMMEDIATE)
      place_operand(random, bits, is_table ? 0 : instruction->loop_count,
                    &instruction->operands[i]);
  }
}

static void assert_same_operand(const InstructionOperand *a, const InstructionOperand *b) {
  assert_true(a->kind == b->kind && a->memory == b->memory && a->is_broadcast == b->is_broadcast);
  assert_true(a->immediate == b->immediate && a->address == b->address);
  assert_memory_equal(a->strides, b->strides, sizeof a->strides);
}

static void assert_same_instruction(const Instruction *a, const Instruction *b) {
  assert_true(a->opcode == b->opcode && a->engine == b->engine);
  assert_true(a->pops == b->pops && a->pushes == b->pushes);
  assert_true(a->loop_count == b->loop_count && a->width == b->width);
  assert_memory_equal(a->extents, b->extents, sizeof a->extents);
  for (int i = 0; i < MAX_OPERANDS; i++)
    assert_same_operand(&a->operands[i], &b->operands[i]);
  assert_memory_equal(a->padding.before, b->padding.before, sizeof a->padding.before);
  assert_memory_equal(a->padding.after, b->padding.after, sizeof a->padding.after);
  assert_true(a->padding.value == b->padding.value && a->matrix.row_stride == b->matrix.row_stride);
  assert_true(a->matrix.overwrites == b->matrix.overwrites);
  assert_true(a->matrix.is_transposed == b->matrix.is_transposed);
  assert_memory_equal(&a->vector, &b->vector, sizeof a->vector);
}

TEST(random_instructions_survive_the_binary_and_the_text_form) {
  Arena arena = {0};
  Random random = {1};
  Text code = {.arena = &arena}, text = {.arena = &arena};
  for (int count = 0; count < 5000;) {
    Instruction instruction, decoded;
    choose_instruction(&random, &instruction);
    if (instruction_check_form(&instruction))
      continue;
    size_t start = code.length;
    instruction_encode(&instruction, &code);
    int size;
    assert_null(instruction_decode((uint8_t *)code.bytes + start, (int64_t)(code.length - start),
                                   &decoded, &size));
    assert_int_equal(size, code.length - start);
    assert_same_instruction(&instruction, &decoded);
    count++;
  }
  Stream stream = {.machine = default_machine(),
                   .code = (uint8_t *)code.bytes,
                   .code_bytes = (int64_t)code.length};
  Stream again;
  assert_succeeds(stream_disassemble(&stream, &text));
  assert_succeeds(stream_assemble(&arena, text.bytes, text.length, &stream.machine, &again));
  assert_int_equal(again.code_bytes, code.length);
  assert_memory_equal(again.code, code.bytes, code.length);
  arena_free(&arena);
}

static void mark(AccessPattern access, int loop, int64_t address, bool *marks) {
  if (loop == access.loop_count)
    memset(marks + address, true, (size_t)access.width);
  for (int64_t i = 0; loop < access.loop_count && i < access.extents[loop]; i++)
    mark(access, loop + 1, address + (i * access.strides[loop]), marks);
}

TEST(footprints_are_exact_and_merged) {
  Arena arena = {0};
  Random random = {2};
  Footprint footprint = {.arena = &arena};
  for (int trial = 0; trial < 2000; trial++) {
    bool expected[4096] = {0}, found[4096] = {0};
    footprint_clear(&footprint);
    for (int part = 0; part < 2; part++) {
      int64_t extents[4], strides[4];
      AccessPattern access = {.memory = MEMORY_WEIGHT, .extents = extents, .strides = strides};
      access.address = random_below(&random, 100);
      access.width = any_number(&random, 4);
      access.loop_count = (int)random_below(&random, 5);
      for (int i = 0; i < access.loop_count; i++) {
        extents[i] = random_below(&random, 8);
        strides[i] = any_number(&random, 7);
      }
      footprint_read(&footprint, access);
      mark(access, 0, access.address, expected);
    }
    const ByteRanges *ranges = &footprint.reads[MEMORY_WEIGHT];
    for (int i = 0; i < ranges->count; i++) {
      ByteRange range = ranges->items[i];
      assert_true(range.begin < range.end && (i == 0 || ranges->items[i - 1].end < range.begin));
      memset(found + range.begin, true, (size_t)(range.end - range.begin));
    }
    assert_memory_equal(found, expected, sizeof found);
  }
  arena_free(&arena);
}

static const char sample[] =
    "dram bytes=1024\n"
    "input x address=0 bytes=512\n"
    "output y address=512 bytes=16\n"
    "data address=768 0102\n"
    "layer first macs=256 node=a node=b\n"
    "load weight[0] dram[0] width=256\n"
    "load activation[0:16] dram[256:14] loops=2 width=14 before=1,1 after=0,1 push=matrix\n"
    "matmul accumulator[0] activation[0:16] weight[0] loops=3 row_stride=16 overwrite pop=load "
    "push=vector\n"
    "requantize activation.i8[64] accumulator.i32[0] 0 1 4 width=16 pop=matrix push=store\n"
    "store dram[512] activation[64] width=16 pop=vector\n";

static Text sample_file(Arena *arena) {
  Machine machine = default_machine();
  Stream stream;
  assert_succeeds(stream_assemble(arena, sample, strlen(sample), &machine, &stream));
  assert_succeeds(stream_verify(&stream));
  Text file = {.arena = arena};
  stream_write(&stream, &file);
  return file;
}

TEST(every_truncation_and_every_flipped_bit_is_refused) {
  Arena arena = {0};
  Text file = sample_file(&arena);
  Stream stream;
  for (size_t size = 0; size < file.length; size++)
    assert_fails(stream_parse(&arena, file.bytes, size, &stream),
                 size < 8 ? "not a command stream" : "truncated");
  assert_fails(stream_parse(&arena, file.bytes, file.length + 1, &stream), "follow its end");
  for (size_t bit = 0; bit < file.length * 8; bit++) {
    file.bytes[bit / 8] ^= 1 << bit % 8;
    assert_fails(stream_parse(&arena, file.bytes, file.length, &stream),
                 bit < 64    ? "not a command stream"
                 : bit < 128 ? "format version"
                             : "damaged");
    file.bytes[bit / 8] ^= 1 << bit % 8;
  }
  arena_free(&arena);
}

// Whether it ran. What parses must come back from its text as the same bytes.
static bool use_file(const Text *file) {
  Arena arena = {0};
  Stream stream, again;
  NpucError *error = stream_parse(&arena, file->bytes, file->length, &stream);
  if (!error) {
    Text text = {.arena = &arena}, copy = {.arena = &arena};
    assert_succeeds(stream_disassemble(&stream, &text));
    assert_succeeds(stream_assemble(&arena, text.bytes, text.length, &stream.machine, &again));
    stream_write(&again, &copy);
    assert_int_equal(copy.length, file->length);
    assert_memory_equal(copy.bytes, file->bytes, file->length);
    npuc_error_free(stream_verify(&stream));
    Timing timing;
    stream.dram_bytes = 1024;
    error =
        stream_run(&arena, &stream, ARENA_NEW(&arena, uint8_t, 1024), (TimingOptions){0}, &timing);
  }
  arena_free(&arena);
  bool has_run = !error;
  npuc_error_free(error);
  return has_run;
}

TEST(a_wrong_file_with_the_right_checksum_is_refused_or_runs) {
  Arena arena = {0};
  Text file = sample_file(&arena);
  size_t body = file.length - sizeof(uint64_t), runs = 0;
  for (size_t bit = 0; bit < body * 8; bit++) {
    file.bytes[bit / 8] ^= 1 << bit % 8;
    uint64_t checksum = hash_bytes(file.bytes, body);
    memcpy(file.bytes + body, &checksum, sizeof checksum);
    runs += use_file(&file);
    file.bytes[bit / 8] ^= 1 << bit % 8;
  }
  assert_true(runs > 100 && runs < body * 4);
  arena_free(&arena);
}

enum { COPY_COUNT = 12, CELL_BYTES = 512, CELL_COUNT = 24 };

// Whole cells of the activation SRAM and then of DRAM, as bits.
typedef struct {
  uint64_t reads, writes;
  Engine engine;
  unsigned after; // the copies that are ordered before it
} Copy;

static uint64_t choose_cells(Random *random, InstructionOperand *operand, bool is_dram) {
  int64_t first = random_below(random, CELL_COUNT - 4), stride = 1 + random_below(random, 3);
  *operand = (InstructionOperand){.kind = OPERAND_I8,
                                  .memory = is_dram ? MEMORY_DRAM : MEMORY_ACTIVATION,
                                  .address = first * CELL_BYTES,
                                  .strides = {stride * CELL_BYTES}};
  return (UINT64_C(1) << first | UINT64_C(1) << (first + stride)) << (is_dram ? CELL_COUNT : 0);
}

// A copy may take a token from an engine's last one, which then gives it.
static void choose_copies(Random *random, Copy *copies, Instruction *instructions) {
  int last[ENGINE_COUNT] = {-1, -1, -1, -1};
  for (int i = 0; i < COPY_COUNT; i++) {
    Opcode opcode = (Opcode[]){OPCODE_LOAD, OPCODE_STORE, OPCODE_VECTOR}[random_below(random, 3)];
    Engine engine = opcode_engine(opcode);
    Instruction *instruction = &instructions[i];
    *instruction = (Instruction){opcode,
                                 engine,
                                 .loop_count = 1,
                                 .extents = {2},
                                 .width = CELL_BYTES,
                                 .vector.op = VECTOR_COPY};
    copies[i] = (Copy){.engine = engine};
    copies[i].writes = choose_cells(random, &instruction->operands[0], opcode == OPCODE_STORE);
    copies[i].reads = choose_cells(random, &instruction->operands[1], opcode == OPCODE_LOAD);
    for (Engine other = 0; other < ENGINE_COUNT; other++) {
      int giver = last[other];
      if (giver < 0)
        continue;
      if (other != engine) {
        if (instructions[giver].pushes >> engine & 1 || random_below(random, 3) == 0)
          continue;
        instructions[giver].pushes |= 1U << engine;
        instruction->pops |= 1U << other;
      }
      copies[i].after |= copies[giver].after | 1U << giver;
    }
    last[engine] = i;
  }
}

// Part of the verifier's message, or NULL.
static const char *expected_fault(const Copy *copies, uint64_t written) {
  const char *fault = NULL;
  for (int i = 0; i < COPY_COUNT; i++) {
    for (int j = 0; j < i; j++)
      if (!(copies[i].after >> j & 1) && ((copies[i].writes | copies[i].reads) & copies[j].writes ||
                                          copies[i].writes & copies[j].reads))
        return "race";
    if (copies[i].reads & ~written)
      fault = "nothing has written";
    written |= copies[i].writes;
  }
  return fault;
}

// Fills the first cells of SRAM before any engine starts.
static void encode_prologue(int cell_count, Text *code) {
  Instruction load = {OPCODE_LOAD, ENGINE_LOAD, .pushes = 1 << ENGINE_VECTOR | 1 << ENGINE_STORE,
                      .width = cell_count * CELL_BYTES, .operands[0].memory = MEMORY_ACTIVATION};
  instruction_encode(&load, code);
  for (Engine engine = ENGINE_VECTOR; engine <= ENGINE_STORE; engine++)
    instruction_encode(&(Instruction){OPCODE_SYNC, engine, .pops = 1 << ENGINE_LOAD}, code);
}

static uint64_t result_under(const Stream *stream, TimingOptions options) {
  Arena arena = {0};
  uint8_t dram[CELL_COUNT * CELL_BYTES];
  for (size_t i = 0; i < sizeof dram; i++)
    dram[i] = (uint8_t)(i / CELL_BYTES);
  Timing timing;
  assert_succeeds(stream_run(&arena, stream, dram, options, &timing));
  arena_free(&arena);
  return hash_bytes(dram, sizeof dram);
}

TEST(the_verifier_agrees_with_comparing_all_pairs_and_with_random_timing) {
  Random random = {3};
  Stream stream = {.machine = default_machine(), .dram_bytes = CELL_COUNT * CELL_BYTES};
  int passed = 0, races = 0, unwritten = 0;
  for (int trial = 0; trial < 1500; trial++) {
    Arena arena = {0};
    Copy copies[COPY_COUNT];
    Instruction instructions[COPY_COUNT];
    Text code = {.arena = &arena};
    int filled = CELL_COUNT - (int)random_below(&random, 6);
    choose_copies(&random, copies, instructions);
    encode_prologue(filled, &code);
    for (int i = 0; i < COPY_COUNT; i++)
      instruction_encode(&instructions[i], &code);
    stream.code = (uint8_t *)code.bytes;
    stream.code_bytes = (int64_t)code.length;
    const char *fault = expected_fault(copies, UINT64_MAX << CELL_COUNT | ((1U << filled) - 1));
    if (fault) {
      assert_fails(stream_verify(&stream), fault);
      *(strcmp(fault, "race") == 0 ? &races : &unwritten) += 1;
    } else {
      assert_succeeds(stream_verify(&stream));
      assert_int_equal(result_under(&stream, (TimingOptions){0}),
                       result_under(&stream, (TimingOptions){true, trial}));
      passed++;
    }
    arena_free(&arena);
  }
  assert_true(passed > 100 && races > 100 && unwritten > 50);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(random_instructions_survive_the_binary_and_the_text_form),
      cmocka_unit_test(footprints_are_exact_and_merged),
      cmocka_unit_test(every_truncation_and_every_flipped_bit_is_refused),
      cmocka_unit_test(a_wrong_file_with_the_right_checksum_is_refused_or_runs),
      cmocka_unit_test(the_verifier_agrees_with_comparing_all_pairs_and_with_random_timing),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
