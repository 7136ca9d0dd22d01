#include "tune/search.h"

#include "driver/session.h"
#include "passes/module_target.h"
#include "schedule/space.h"
#include "testing.h"
#include "tune/footprints.h"
#include "tune/shard.h"

#include <math.h>

static const char matmul[] =
    "func.func @main(%A: tensor<60x64xf32>, %B: tensor<64x96xf32>) -> tensor<60x96xf32> {\n"
    "  %C = te.compute \"C\" (%i < 60, %j < 96) reduce add (%k < 64) -> f32 {\n"
    "    %a = te.read %A[%i, %k] : tensor<60x64xf32>\n"
    "    %b = te.read %B[%k, %j] : tensor<64x96xf32>\n"
    "    %product = arith.mulf %a, %b : f32\n"
    "    te.yield %product : f32\n"
    "  }\n"
    "  return %C : tensor<60x96xf32>\n"
    "}\n"
    "schedule.script @main {\n"
    "  %C = schedule.stage \"C\"\n"
    "  %i, %j, %k = schedule.loops %C\n";

// 3 * (1 + 2) scripts: `idle` changes nothing, and the last case is refused.
static const char small_space[] = "%rows = schedule.sample \"rows\" [2, 3, 4]\n"
                                  "%idle = schedule.sample \"idle\" [1, 2, 3]\n"
                                  "%io, %row = schedule.split %i [%rows]\n"
                                  "schedule.choose \"columns\" {\n"
                                  "  schedule.case {\n"
                                  "  }\n"
                                  "  schedule.case {\n"
                                  "    %lanes = schedule.sample \"lanes\" [4, 8]\n"
                                  "    %jo, %lane = schedule.split %j [%lanes]\n"
                                  "  }\n"
                                  "  schedule.case {\n"
                                  "    schedule.parallel %k\n"
                                  "  }\n"
                                  "}\n";
enum { SMALL_SCRIPTS = 9 };

static const char large_space[] =
    "%rows = schedule.sample \"rows\" [1, 2, 3, 4, 5, 6, 10, 12, 15, 20]\n"
    "%vectors = schedule.sample \"vectors\" [1, 2, 3, 4, 6, 8, 12]\n"
    "%lanes = schedule.sample \"lanes\" [1, 2, 4, 8, 16, 32]\n"
    "%depth = schedule.sample \"depth\" [1, 2, 4, 8, 16, 32, 64]\n"
    "%io, %row = schedule.split %i [%rows]\n"
    "%jo, %vector, %lane = schedule.split %j [%vectors, %lanes]\n"
    "%ko, %ki = schedule.split %k [%depth]\n"
    "schedule.reorder %ko, %io, %jo, %ki, %row, %vector, %lane\n"
    "schedule.unroll %row\n"
    "schedule.unroll %vector\n"
    "schedule.vectorize %lane\n";

typedef struct {
  Session session;
  Target *target;
  SearchOptions options;
} Task;

static void task_open(Task *task, const char *steps) {
  static const NpucCompileOptions options = {.target = "x86-64-v3"};
  Session *session = &task->session;
  assert_succeeds(session_open(session, IN_MEMORY_NAME, &options));
  mlirContextEnableMultithreading(session->context, false);
  session->bytes = string_ref(arena_printf(&session->arena, "%s%s}\n", matmul, steps));
  assert_succeeds(session_read_model(session, &options));
  assert_succeeds(session_choose_target(session, &options, &task->target));
  MlirOperation module = mlirModuleGetOperation(session->module);
  module_set_target(module, task->target);
  assert_succeeds(session_run_passes(session, session_pipeline(session, LEVEL_NESTS)));
  task->options = (SearchOptions){.target = task->target, .threads = 1, .seed = 1};
  FOR_EACH_OP (op, op_body(module))
    if (space_exists(&session->arena, op))
      task->options.kernel = op;
  assert_non_null(task->options.kernel.ptr);
}

static void task_close(Task *task) {
  cost_model_free(task->options.model);
  session_close(&task->session);
  target_free(task->target);
}

static double decided(const Proposal *proposal, const char *name) {
  for (int i = 0; i < proposal->decisions.count; i++)
    if (strcmp(proposal->decisions.items[i].name, name) == 0)
      return (double)proposal->decisions.items[i].value;
  return 1;
}

// A made-up machine, on which 6 rows of 2 vectors of 8 lanes at a depth of 16 cost 1.
static double cost_of(const Proposal *proposal) {
  double rows = decided(proposal, "rows"), vectors = decided(proposal, "vectors");
  if (rows * vectors > 24)
    return 0;
  return 1 + fabs(log2(rows * vectors / 12)) + (fabs(log2(vectors / 2)) / 4) +
         fabs(log2(decided(proposal, "lanes") / 8)) +
         (fabs(log2(decided(proposal, "depth") / 16)) / 2);
}

static TuningRecords run(Task *task, int trials) {
  Arena *arena = &task->session.arena;
  Search *search = search_create(&task->options);
  TuningRecords records = {0};
  Map seen = {0};
  while (records.count < trials && !search_is_spent(search)) {
    Proposals batch = search_propose(search, arena, 4, 0);
    assert_true(batch.count == 4 || search_is_spent(search));
    for (int i = 0; i < batch.count; i++) {
      const Proposal *proposal = batch.items[i];
      assert_int_equal(proposal->is_default, !records.count && !task->options.past.count);
      assert_null(map_get_string(&seen, proposal->script));
      map_put_string(arena, &seen, proposal->script, search);
      TuningRecord record = {.cost = cost_of(proposal),
                             .script = arena_printf(arena, "%s", proposal->script)};
      for (int j = 0; j < proposal->decisions.count; j++) {
        Decision decision = proposal->decisions.items[j];
        decision.name = arena_printf(arena, "%s", decision.name);
        VEC_PUSH(arena, &record.decisions, decision);
      }
      search_observe(search, proposal, record.cost);
      VEC_PUSH(arena, &records, record);
    }
  }
  search_free(search);
  return records;
}

static double best_of(TuningRecords records) {
  double best = INFINITY;
  for (int i = 0; i < records.count; i++)
    best = records.items[i].cost ? fmin(best, records.items[i].cost) : best;
  return best;
}

static void new_model(Task *task) {
  cost_model_free(task->options.model);
  assert_succeeds(cost_model_create(task->options.seed, &task->options.model));
}

TEST(a_small_space_ends_after_each_script_once) {
  Task task;
  task_open(&task, small_space);
  for (int has_model = 0; has_model < 2; has_model++) {
    if (has_model)
      new_model(&task);
    task.options.past = (TuningRecords){0};
    TuningRecords all = run(&task, 100);
    assert_int_equal(all.count, SMALL_SCRIPTS);
    assert_int_equal(all.items[0].decisions.count, 0);
    task.options.past = all;
    task.options.past.count = 4;
    TuningRecords rest = run(&task, 100);
    assert_int_equal(rest.count, SMALL_SCRIPTS - 4);
    for (int i = 0; i < 4 * rest.count; i++)
      assert_string_not_equal(rest.items[i / 4].script, all.items[i % 4].script);
  }
  task_close(&task);
  task_open(&task, "");
  new_model(&task);
  assert_int_equal(run(&task, 100).count, 1);
  task_close(&task);
}

TEST(the_model_beats_random_search_in_a_third_of_the_trials) {
  Task task;
  task_open(&task, large_space);
  double random = best_of(run(&task, 144));
  new_model(&task);
  TuningRecords records = run(&task, 48);
  assert_true(best_of(records) < random);
  assert_null(cost_model_failure(task.options.model));
  new_model(&task);
  TuningRecords again = run(&task, 12);
  for (int i = 0; i < again.count; i++)
    assert_string_equal(again.items[i].script, records.items[i].script);
  task_close(&task);
}

static double mean_speed(TuningRecords records) {
  double sum = 0;
  for (int i = 0; i < records.count; i++)
    sum += records.items[i].cost ? 1 / records.items[i].cost : 0;
  return sum / records.count;
}

TEST(past_records_and_other_tasks_teach_it) {
  Task task;
  task_open(&task, large_space);
  TuningRecords past = run(&task, 64);
  new_model(&task);
  double untaught = mean_speed(run(&task, 4));
  new_model(&task);
  task.options.past = past;
  assert_true(mean_speed(run(&task, 4)) > 2 * untaught);
  task.options.past = (TuningRecords){0};
  assert_true(mean_speed(run(&task, 4)) > 1.25 * untaught);
  task_close(&task);
}

TEST(footprints_follow_the_loops) {
  Task task;
  task_open(&task, "%io, %row = schedule.split %i [7]\n"
                   "%jo, %lane = schedule.split %j [8]\n"
                   "schedule.reorder %io, %jo, %k, %row, %lane\n"
                   "%tile = schedule.fuse %io, %jo\n"
                   "%panel = schedule.cache_read %C [1] \"local\"\n"
                   "schedule.compute_at %panel, %tile\n");
  Builder builder = builder_new(&task.session.arena, task.session.context);
  Candidate candidate = space_draw(&builder, task.options.kernel, task.target, (Decisions){0});
  REQUIRE(candidate.script, "%s", candidate.refusal);
  StageNests nests = stage_nests(builder.arena, candidate.scheduled);
  assert_int_equal(nests.count, 2);
  const StageNest *nest = &nests.items[1];
  assert_int_equal(nest_iterations(nest), 63 * 96 * 64);
  assert_int_equal(nest->guards, 1);
  assert_int_equal(nest->own_level, 1);
  // Of C, A and the panel, under the loops tile, k, row and lane.
  static const int elements[3][5] = {
      {60 * 96, 56, 56, 8, 1}, {60 * 64, 7 * 64, 7, 1, 1}, {64 * 8, 64 * 8, 8, 8, 1}};
  static const int strides[3][4] = {{8, 0, 96, 1}, {0, 1, 64, 0}, {8, 8, 0, 1}};
  for (int buffer = 0; buffer < 3; buffer++) {
    for (int level = 0; level < 5; level++)
      assert_int_equal(nest->footprints.items[buffer].elements[level], elements[buffer][level]);
    for (int loop = 0; loop < 4; loop++)
      assert_int_equal(nest->footprints.items[buffer].strides[loop], strides[buffer][loop]);
  }
  assert_int_equal(nest->footprints.items[0].runs[1], 8);
  assert_int_equal(nest->footprints.items[2].runs[1], 64 * 8);
  candidate_free(&candidate);
  task_close(&task);
}

static bool has_feature(const Features *features, double value) {
  for (int i = 0; i < FEATURE_COUNT; i++)
    if (features->values[i] == (float)value)
      return true;
  return false;
}

TEST(a_gpu_kernel_is_known_by_its_threads_and_shared_memory) {
  Task task;
  task_open(&task, "%io, %row = schedule.split %i [5]\n"
                   "%jo, %column = schedule.split %j [24]\n"
                   "schedule.reorder %io, %jo, %row, %column, %k\n"
                   "schedule.bind %io \"block.y\"\n"
                   "schedule.bind %jo \"block.x\"\n"
                   "schedule.bind %row \"thread.y\"\n"
                   "schedule.bind %column \"thread.x\"\n"
                   "%panel = schedule.cache_read %C [1] \"shared\"\n"
                   "schedule.compute_at %panel, %jo\n");
  Target *target;
  assert_succeeds(target_load("cuda", NULL, 0, &target));
  Builder builder = builder_new(&task.session.arena, task.session.context);
  Candidate candidate = space_draw(&builder, task.options.kernel, target, (Decisions){0});
  REQUIRE(candidate.script, "%s", candidate.refusal);
  Features features =
      schedule_features(builder.arena, candidate.scheduled, candidate.points, target, 1);
  assert_true(has_feature(&features, 120.0 / 128));
  assert_true(has_feature(&features, 48.0 / (double)target->gpu->units));
  assert_true(has_feature(&features, 64.0 * 24 * 4 / (double)target->gpu->memory.shared_bytes));
  candidate_free(&candidate);
  target_free(target);
  task_close(&task);
}

TEST(shards_share_the_work_whatever_its_order) {
  Arena arena = {0};
  ShardTask tasks[] = {{"a", 30}, {"b", 60}, {"c", 30}, {"d", 40}, {"e", 20}, {"f", 0}};
  enum { COUNT = COUNT_OF(tasks) };
  ShardTask reversed[COUNT];
  for (int i = 0; i < COUNT; i++)
    reversed[i] = tasks[COUNT - 1 - i];
  for (int shards = 1; shards <= COUNT + 2; shards++) {
    int owners[COUNT] = {0};
    for (int number = 1; number <= shards; number++) {
      const bool *mine = shard_select(&arena, tasks, COUNT, (Shard){number, shards});
      const bool *again = shard_select(&arena, reversed, COUNT, (Shard){number, shards});
      double work = 0;
      for (int i = 0; i < COUNT; i++) {
        assert_int_equal(mine[i], again[COUNT - 1 - i]);
        owners[i] += mine[i];
        work += mine[i] ? tasks[i].work : 0;
      }
      assert_true(work <= fmax(60, 180.0 / shards));
    }
    for (int i = 0; i < COUNT; i++)
      assert_int_equal(owners[i], 1);
  }
  Shard shard;
  assert_succeeds(shard_parse("2/8", &shard));
  assert_true(shard.number == 2 && shard.count == 8);
  assert_fails(shard_parse("0/8", &shard), "numbered from 1 to 8");
  assert_fails(shard_parse("9/8", &shard), "numbered from 1 to 8");
  assert_fails(shard_parse("1/0", &shard), "such as 2/8");
  assert_fails(shard_parse("3", &shard), "such as 2/8");
  arena_free(&arena);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_small_space_ends_after_each_script_once),
      cmocka_unit_test(the_model_beats_random_search_in_a_third_of_the_trials),
      cmocka_unit_test(past_records_and_other_tasks_teach_it),
      cmocka_unit_test(footprints_follow_the_loops),
      cmocka_unit_test(a_gpu_kernel_is_known_by_its_threads_and_shared_memory),
      cmocka_unit_test(shards_share_the_work_whatever_its_order),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
