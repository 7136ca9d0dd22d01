#include "sim/program.h"

#include <inttypes.h>

// With the limits on one instruction, this keeps every count of cycles within 64 bits.
enum { MAX_CODE_BYTES = 1 << 26 };

NpucError *program_decode(Arena *arena, const Stream *stream, Program *program) {
  *program = (Program){.stream = stream};
  NpucError *error = error_wrap(machine_check(&stream->machine), "the stream's machine");
  if (error)
    return error;
  program->set = instruction_set(stream->machine.isa);
  if (!program->set)
    return error_new("the stream's instruction set is unknown");
  if (stream->code_bytes > MAX_CODE_BYTES || stream->code_bytes % INSTRUCTION_UNIT_BYTES)
    return error_new("the code must be a multiple of %d bytes up to %d, not %" PRId64,
                     INSTRUCTION_UNIT_BYTES, MAX_CODE_BYTES, stream->code_bytes);
  VEC(Operation) operations = {0};
  for (int64_t offset = 0; offset < stream->code_bytes;) {
    Operation operation = {.bytes = stream->code + offset};
    const char *fault =
        program->set->decode(operation.bytes, stream->code_bytes - offset, &operation);
    if (fault)
      return error_new("instruction %d, at byte %" PRId64 " of the code: %s", operations.count,
                       offset, fault);
    VEC_PUSH(arena, &operations, operation);
    offset += operation.size;
  }
  program->operations = operations.items;
  program->count = operations.count;
  return NULL;
}

static const char *check_queues(Arena *arena, const Program *program, const Operation *operation) {
  unsigned others =
      (operation->pops | operation->pushes) & ~program->set->partners[operation->engine];
  if (!others)
    return NULL;
  return arena_printf(arena, "there is no token queue between the engines %s and %s",
                      engine_name(operation->engine), engine_name(__builtin_ctz(others)));
}

NpucError *program_analyze(Arena *arena, const Stream *stream, Program *program) {
  NpucError *error = program_decode(arena, stream, program);
  Analysis analysis = {.arena = arena, .stream = stream};
  for (int i = 0; !error && i < program->count; i++) {
    const char *fault = check_queues(arena, program, &program->operations[i]);
    if (!fault)
      fault = program->set->analyze(&analysis, &program->operations[i]);
    if (fault)
      error = error_new("%s is illegal: %s", program_describe(arena, program, i), fault);
  }
  return error;
}

const char *program_describe(Arena *arena, const Program *program, int index) {
  const Stream *stream = program->stream;
  const char *mnemonic = program->operations[index].mnemonic;
  for (int i = stream->layer_count - 1; i >= 0; i--)
    if (stream->layers[i].first_instruction <= index)
      return arena_printf(arena, "instruction %d (%s, in layer \"%s\")", index, mnemonic,
                          stream->layers[i].name);
  return arena_printf(arena, "instruction %d (%s)", index, mnemonic);
}

NpucError *stream_relocate(const Stream *stream, uint8_t *code, int64_t base) {
  Arena arena = {0};
  Program program;
  NpucError *error = program_decode(&arena, stream, &program);
  for (int i = 0; !error && i < program.count && program.set->relocate; i++) {
    const char *fault =
        program.set->relocate(code + (program.operations[i].bytes - stream->code), base);
    if (fault)
      error = error_new("%s cannot be relocated: %s", program_describe(&arena, &program, i), fault);
  }
  arena_free(&arena);
  return error;
}
