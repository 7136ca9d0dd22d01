// --npu-place-tokens orders every two instructions of different engines that touch the same byte,
// unless both only read it. A stream that has tokens already is left as it is.
//
//   npu.load %a ...            npu.load %a ...
//   npu.matmul %c, %a ...  ->  npu.push load -> matrix
//                              npu.pop load -> matrix
//                              npu.matmul %c, %a ...
//
// Each instruction has a vector clock: for every engine, the latest instruction that is known to
// have ended when it starts. A token is placed only for a conflict that the clock does not cover.
//
// No queue ever holds more tokens than it can if the instructions run one after the other. So the
// earliest instruction that has not ended can always go on, and nothing deadlocks.
#include "passes/npu/streams.h"
#include "passes/passes.h"
#include "sim/npu.h"

// Tasks are numbered in the order of the stream from 1, so that 0 stands for none.
typedef struct {
  MlirOperation op; // of a relay, which only passes a token on: the op that it comes before
  bool is_relay;
  Engine engine;
  int previous; // on its engine
  ByteRanges reads[MEMORY_COUNT], writes[MEMORY_COUNT];
  int waits[ENGINE_COUNT]; // the task whose token it takes
  int clock[ENGINE_COUNT];
} Task;

typedef struct {
  Arena *arena;
  const Machine *machine;
  VEC(Task *) tasks;
  int latest[ENGINE_COUNT];
} Placer;

static Task *task_at(const Placer *p, int number) { return p->tasks.items[number]; }

// The first range from `low` on that ends after `address`.
static int first_ending_after(ByteRanges ranges, int low, int64_t address) {
  for (int high = ranges.count; low < high;) {
    int middle = (low + high) / 2;
    if (ranges.items[middle].end <= address)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

static bool intersect(ByteRanges a, ByteRanges b) {
  for (int i = 0, k = 0; i < a.count && k < b.count;) {
    if (a.items[i].end <= b.items[k].begin)
      i = first_ending_after(a, i + 1, b.items[k].begin);
    else if (b.items[k].end <= a.items[i].begin)
      k = first_ending_after(b, k + 1, a.items[i].begin);
    else
      return true;
  }
  return false;
}

static bool conflict(const Task *a, const Task *b) {
  for (int memory = 0; memory < MEMORY_COUNT; memory++)
    if (intersect(a->writes[memory], b->reads[memory]) ||
        intersect(a->writes[memory], b->writes[memory]) ||
        intersect(a->reads[memory], b->writes[memory]))
      return true;
  return false;
}

// Drops each wait that the engine's earlier tasks or the other waits imply, and sets the clock.
static void settle(const Placer *p, Task *task, int number) {
  const int *before = task_at(p, task->previous)->clock;
  for (int from = 0; from < ENGINE_COUNT; from++) {
    int known = before[from];
    for (int other = 0; other < ENGINE_COUNT; other++)
      if (other != from && task_at(p, task->waits[other])->clock[from] > known)
        known = task_at(p, task->waits[other])->clock[from];
    if (task->waits[from] <= known)
      task->waits[from] = 0;
    task->clock[from] = task->waits[from] ? task->waits[from] : known;
  }
  task->clock[task->engine] = number;
}

static int append(Placer *p, Task *task) {
  int number = p->tasks.count;
  task->previous = p->latest[task->engine];
  settle(p, task, number);
  VEC_PUSH(p->arena, &p->tasks, task);
  p->latest[task->engine] = number;
  return number;
}

// VTA's load and store engines can signal each other only through its matrix engine.
static void relay(Placer *p, Task *task, Engine from) {
  int awaited = task->waits[from], witness = 0;
  task->waits[from] = 0;
  for (int at = p->latest[ENGINE_MATRIX]; task_at(p, at)->clock[from] >= awaited;
       at = task_at(p, at)->previous)
    witness = at;
  if (!witness) {
    Task *hop = ARENA_NEW(p->arena, Task, 1);
    *hop = (Task){.op = task->op, .is_relay = true, .engine = ENGINE_MATRIX};
    hop->waits[from] = awaited;
    witness = append(p, hop);
  }
  if (witness > task->waits[ENGINE_MATRIX])
    task->waits[ENGINE_MATRIX] = witness;
}

static void find_waits(Placer *p, Task *task) {
  const int *known = task_at(p, p->latest[task->engine])->clock;
  for (int from = 0; from < ENGINE_COUNT; from++)
    for (int at = p->latest[from]; at > known[from] && !task->waits[from];
         at = task_at(p, at)->previous)
      if (conflict(task_at(p, at), task))
        task->waits[from] = at;
  Engine far = task->engine == ENGINE_LOAD ? ENGINE_STORE : ENGINE_LOAD;
  if (p->machine->isa == ISA_VTA && task->engine != ENGINE_MATRIX && task->waits[far])
    relay(p, task, far);
}

static ByteRanges keep(Arena *arena, ByteRanges ranges) {
  if (!ranges.count)
    return (ByteRanges){0};
  return (ByteRanges){arena_copy(arena, ranges.items, (size_t)ranges.count, sizeof(ByteRange)),
                      ranges.count, ranges.count};
}

static void add_tasks(Placer *p, MlirOperation stream) {
  Footprint footprint = {.arena = p->arena};
  FOR_EACH_OP (op, op_body(stream)) {
    Instruction instruction;
    if (!read_placed(op, p->machine, &instruction))
      continue;
    footprint_clear(&footprint);
    // That the destination may be read too adds no conflict.
    AccessStorage storage;
    footprint_write(&footprint, operand_access(p->machine, &instruction, 0, &storage));
    for (int i = 1; i < instruction_operand_count(&instruction); i++)
      if (instruction.operands[i].kind != OPERAND_IMMEDIATE)
        footprint_read(&footprint, operand_access(p->machine, &instruction, i, &storage));
    Task *task = ARENA_NEW(p->arena, Task, 1);
    *task = (Task){.op = op, .engine = instruction.engine};
    for (int memory = 0; memory < MEMORY_COUNT; memory++) {
      task->reads[memory] = keep(p->arena, footprint.reads[memory]);
      task->writes[memory] = keep(p->arena, footprint.writes[memory]);
    }
    find_waits(p, task);
    append(p, task);
  }
}

// A token that would find its queue full replaces the one before it, whose taker comes later still.
static void fit_queue(Placer *p, Engine from, Engine to) {
  VEC(int) takers = {0};
  int64_t depth = p->machine->queues.tokens;
  for (int number = 1; number < p->tasks.count; number++) {
    int *wait = &task_at(p, number)->waits[from];
    if (task_at(p, number)->engine != to || !*wait)
      continue;
    if (takers.count && takers.count >= depth && takers.items[takers.count - depth] > *wait) {
      task_at(p, takers.items[takers.count - 1])->waits[from] = *wait;
      *wait = 0;
    } else {
      VEC_PUSH(p->arena, &takers, number);
    }
  }
}

static void emit_tokens(const Placer *p, const Builder *builder) {
  for (int number = 1; number < p->tasks.count; number++) {
    const Task *task = task_at(p, number);
    for (Engine from = ENGINE_LOAD; from < ENGINE_COUNT; from++) {
      if (!task->waits[from])
        continue;
      const Task *giver = task_at(p, task->waits[from]);
      Builder b =
          giver->is_relay ? builder_before(builder, giver->op) : builder_after(builder, giver->op);
      npu_token(&b, (NpuToken){true, from, task->engine});
      b = builder_before(builder, task->op);
      npu_token(&b, (NpuToken){false, from, task->engine});
    }
  }
}

static bool place_tokens(Builder *b, MlirOperation stream, const Machine *machine) {
  if (!require_addresses(stream))
    return false;
  if (stream_has_tokens(stream))
    return true;
  Placer p = {.arena = b->arena, .machine = machine};
  VEC_PUSH(p.arena, &p.tasks, ARENA_NEW(p.arena, Task, 1));
  add_tasks(&p, stream);
  for (Engine from = ENGINE_LOAD; from < ENGINE_COUNT; from++)
    for (Engine to = ENGINE_LOAD; to < ENGINE_COUNT; to++)
      fit_queue(&p, from, to);
  // A token that has moved may imply others.
  for (int number = 1; number < p.tasks.count; number++)
    settle(&p, task_at(&p, number), number);
  emit_tokens(&p, b);
  return true;
}

static bool run(PassRun *run) { return pass_each_stream(run, place_tokens); }

const PassDef npu_place_tokens_pass = {
    .name = "npu-place-tokens",
    .summary = "Adds the fewest tokens that keep a stream's engines from racing.",
    .run = run,
};
