// --npu-check-reads refuses a stream that reads a byte which nothing has written, or that leaves a
// byte of an output unwritten. It comes before allocation, which would let a buffer inherit the
// bytes of an earlier one.
#include "dialects/loop/loop.h"
#include "passes/npu/streams.h"
#include "passes/passes.h"
#include "sim/npu.h"
#include "support/integer.h"

#include <inttypes.h>

typedef struct {
  Arena *arena;
  const Machine *machine;
  Map written;      // buffer -> Footprint, for those without an address
  Footprint placed; // those with one, which may overlap on purpose
  Footprint read;
} Checker;

// What has been written of a buffer, and where in that the buffer starts.
static Footprint *history_of(Checker *checker, MlirValue buffer, int64_t *start) {
  *start = mlirValueIsAOpResult(buffer) ? npu_address(buffer) : -1;
  if (*start >= 0)
    return &checker->placed;
  *start = 0;
  Footprint *history = map_get(&checker->written, buffer.ptr);
  if (!history) {
    history = ARENA_NEW(checker->arena, Footprint, 1);
    history->arena = checker->arena;
    map_put(checker->arena, &checker->written, buffer.ptr, history);
  }
  return history;
}

// The first part of `wanted` that is missing; empty when there is none.
static ByteRange first_gap(ByteRanges ranges, ByteRange wanted) {
  int low = 0, high = ranges.count;
  while (low < high) {
    int middle = (low + high) / 2;
    if (ranges.items[middle].end <= wanted.begin)
      low = middle + 1;
    else
      high = middle;
  }
  if (low < ranges.count && ranges.items[low].begin <= wanted.begin)
    wanted.begin = min_i64(ranges.items[low++].end, wanted.end);
  if (low < ranges.count)
    wanted.end = min_i64(wanted.end, ranges.items[low].begin);
  return wanted;
}

static bool check_read(Checker *checker, MlirOperation op, const NpuWork *work, int position) {
  MlirValue buffer = work->buffers[position];
  if (!buffer.ptr || !buffer_is_writable(buffer))
    return true;
  AccessStorage storage;
  AccessPattern access = operand_access(checker->machine, &work->instruction, position, &storage);
  int64_t start;
  ByteRanges written = history_of(checker, buffer, &start)->writes[access.memory];
  access.address += start;
  ByteRange gap = first_gap(written, (ByteRange){access.address, access_end(access)});
  if (gap.begin >= gap.end)
    return true;
  footprint_clear(&checker->read);
  footprint_read(&checker->read, access);
  ByteRanges read = checker->read.reads[access.memory];
  for (int i = 0; i < read.count; i++) {
    gap = first_gap(written, read.items[i]);
    if (gap.begin < gap.end)
      return op_error(op, "reads bytes %" PRId64 " to %" PRId64 " of %s, which nothing has written",
                      gap.begin - start, gap.end - 1 - start,
                      npu_buffer_label(checker->arena, buffer));
  }
  return true;
}

static bool check_work(Checker *checker, MlirOperation op, const NpuWork *work) {
  for (int i = !instruction_reads_destination(&work->instruction); i < MAX_OPERANDS; i++)
    if (!check_read(checker, op, work, i))
      return false;
  AccessStorage storage;
  AccessPattern access = operand_access(checker->machine, &work->instruction, 0, &storage);
  int64_t start;
  Footprint *history = history_of(checker, work->buffers[0], &start);
  access.address += start;
  ByteRange gap =
      first_gap(history->writes[access.memory], (ByteRange){access.address, access_end(access)});
  if (gap.begin < gap.end)
    footprint_write(history, access);
  return true;
}

static bool check_stream(Builder *b, MlirOperation stream, const Machine *machine) {
  Checker checker = {b->arena, machine, .placed = {.arena = b->arena}, .read = {.arena = b->arena}};
  FOR_EACH_OP (op, op_body(stream)) {
    NpuWork work;
    if (npu_read(op, &work) && !check_work(&checker, op, &work))
      return false;
  }
  for (int i = 0; i < op_argument_count(stream); i++) {
    MlirValue argument = op_argument(stream, i);
    int64_t start;
    ByteRange gap = first_gap(history_of(&checker, argument, &start)->writes[MEMORY_DRAM],
                              (ByteRange){0, shaped_type_bytes(value_type(argument))});
    if (argument_is_output(stream, i) && gap.begin < gap.end)
      return op_error(stream, "never writes bytes %" PRId64 " to %" PRId64 " of its output, %s",
                      gap.begin, gap.end - 1, npu_buffer_label(b->arena, argument));
  }
  return true;
}

static bool run(PassRun *run) { return pass_each_stream(run, check_stream); }

const PassDef npu_check_reads_pass = {
    .name = "npu-check-reads",
    .summary =
        "Checks that a stream reads only what it has written, and writes all of its outputs.",
    .run = run,
};
