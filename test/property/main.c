// Whatever a script says, the answer stays the same or the step is refused.
//
// Each batch of cases runs in a child process. The cases of a batch that fails or crashes are run
// again, one to a process, to find their seeds.
#include "batch.h"
#include "support/command_line.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
  DEFAULT_CASES = 800,
  BATCH_CASES = 100,
  MOST_JOBS = 256,
  // Only a batch that hangs comes near this.
  BATCH_SECONDS = 900,
  // Refusing everything would keep every answer too. So from this many cases on, each primitive
  // must be accepted in one of so many tries, and once in so many cases.
  CASES_TO_JUDGE = 500,
  TRIES_PER_ACCEPTANCE = 10,
  CASES_PER_ACCEPTANCE = 100,
  // On a GPU, from this many cases on, each feature must have its share and few may be refused.
  CASES_TO_JUDGE_FEATURES = 100,
  MOST_PERCENT_REFUSED = 10,
};

enum {
  OPTION_SEED,
  OPTION_CASES,
  OPTION_JOBS,
  OPTION_TARGET,
  OPTION_DEVICE,
  OPTION_INTERPRET,
  OPTION_SPACE,
  OPTION_PRINT
};

static const CommandOption options[] = {
    [OPTION_SEED] = {"seed", 0, "N", "The first case's seed; 0 by default.", .maximum = INT32_MAX},
    [OPTION_CASES] = {"cases", 0, "N", "How many cases to run.", .minimum = 1,
                      .maximum = INT32_MAX},
    [OPTION_JOBS] = {"jobs", 0, "N", "How many batches to run at once; 1 by default.", .minimum = 1,
                     .maximum = MOST_JOBS},
    [OPTION_TARGET] = {"target", 0, "TARGET",
                       .help = "One that this machine can run; host by default."},
    [OPTION_DEVICE] = {"device", 0, "N|NAME", .help = "For a GPU, as npu-run takes it."},
    [OPTION_INTERPRET] =
        {"interpret",
         .help = "Only interpret the scheduled kernels; a GPU target then needs no device."},
    [OPTION_SPACE] = {"space", .help = "Draw the scripts as a tuner does, from the rules' spaces."},
    [OPTION_PRINT] = {"print", .help = "Print the first case as a module, and run nothing."},
};

static const Command command = {
    .name = "property_test",
    .usage = "[options]",
    .summary = "Draws te programs and schedule scripts, and compares the compiled code with the "
               "reference interpreter's result for the unscheduled program.",
    .options = options,
    .option_count = COUNT_OF(options),
    .examples = "property_test --cases 100000 --jobs 2\n"
                "property_test --target cuda --interpret --cases 10000\n"
                "property_test --seed 417 --print > case.mlir\n",
};

typedef struct {
  pid_t child; // 0 when the job is free
  Batch batch;
} Job;

typedef struct {
  Session session; // each child works on its own copy
  Target *target;
  VEC(Batch) queue;
  const char *device;
  bool only_interprets, from_space;
  int job_count;
  Job jobs[MOST_JOBS];
  StepCounts *job_counts; // shared with the children
  StepCounts counts;
  int64_t passed, failed;
} Run;

static void run_close(Run *run) {
  target_free(run->target);
  session_close(&run->session);
}

static _Noreturn void give_up(const char *what) {
  perror(what);
  exit(EXIT_FAILURE);
}

static void start_job(Run *run, int job, Batch batch) {
  run->job_counts[job] = (StepCounts){0};
  batch.device = run->device;
  batch.only_interprets = run->only_interprets;
  batch.from_space = run->from_space;
  fflush(NULL);
  pid_t child = fork();
  if (child < 0)
    give_up("fork");
  run->jobs[job] = (Job){child, batch};
  if (child)
    return;
  alarm(BATCH_SECONDS);
  bool passed = batch_check(&run->session, run->target, batch, &run->job_counts[job]);
  run_close(run);
  exit(passed ? EXIT_SUCCESS : EXIT_FAILURE);
}

static void finish_job(Run *run, int job, int status) {
  Batch batch = run->jobs[job].batch;
  run->jobs[job].child = 0;
  if (status == 0) {
    run->passed += batch.count - run->job_counts[job].wrong;
    run->failed += run->job_counts[job].wrong;
    for (int i = 0; step_kind_name(i); i++) {
      run->counts.tried[i] += run->job_counts[job].tried[i];
      run->counts.accepted[i] += run->job_counts[job].accepted[i];
    }
    for (int i = 0; i < FEATURE_COUNT; i++)
      run->counts.features[i] += run->job_counts[job].features[i];
    run->counts.drawn += run->job_counts[job].drawn;
    run->counts.refused += run->job_counts[job].refused;
    return;
  }
  // A batch counts as a failure too, since its cases may pass alone.
  run->failed++;
  printf("FAILED: --seed %" PRId64 " --cases %d%s%s\n", batch.first, batch.count,
         WIFSIGNALED(status) ? ": " : "", WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "");
  for (int i = batch.count - 1; batch.count > 1 && i >= 0; i--)
    VEC_PUSH(&run->session.arena, &run->queue, (Batch){.first = batch.first + i, .count = 1});
}

static void run_cases(Run *run, int64_t next, int64_t end) {
  for (;;) {
    int running = 0;
    for (int job = 0; job < run->job_count; job++) {
      if (!run->jobs[job].child && run->queue.count) {
        start_job(run, job, run->queue.items[--run->queue.count]);
      } else if (!run->jobs[job].child && next < end) {
        start_job(run, job,
                  (Batch){.first = next,
                          .count = end - next < BATCH_CASES ? (int)(end - next) : BATCH_CASES});
        next += BATCH_CASES;
      }
      running += run->jobs[job].child != 0;
    }
    if (!running)
      return;
    int status = 0;
    pid_t child = wait(&status);
    if (child < 0)
      give_up("wait");
    for (int job = 0; job < run->job_count; job++)
      if (run->jobs[job].child == child)
        finish_job(run, job, status);
  }
}

// Returns whether every primitive had its share.
static bool report_steps(const Run *run) {
  bool is_enough = true;
  printf("%-20s %9s %9s\n", "primitive", "tried", "accepted");
  for (int i = 0; step_kind_name(i); i++) {
    if (!step_kind_is_drawn(i, run->target))
      continue;
    int64_t tried = run->counts.tried[i], accepted = run->counts.accepted[i];
    bool is_rare = run->passed >= CASES_TO_JUDGE && (accepted * TRIES_PER_ACCEPTANCE < tried ||
                                                     accepted * CASES_PER_ACCEPTANCE < run->passed);
    printf("%-20s %9" PRId64 " %9" PRId64 "%s\n", step_kind_name(i), tried, accepted,
           is_rare ? "  FAILED: accepted too rarely" : "");
    is_enough &= !is_rare;
  }
  const char *missing = primitive_never_drawn();
  if (missing)
    printf("FAILED: %s is never drawn\n", missing);
  return is_enough && !missing;
}

static bool report_features(const Run *run) {
  bool is_judged = run->passed >= CASES_TO_JUDGE_FEATURES, is_enough = true;
  printf("\n%-30s %9s\n", "feature", "cases");
  for (int i = 0; i < FEATURE_COUNT; i++) {
    if (i == FEATURE_SHUFFLE && !gpu_has_feature(run->target->gpu, "shuffle"))
      continue;
    int64_t cases = run->counts.features[i];
    bool is_rare = is_judged && cases * 100 < run->passed * features[i].least_percent;
    printf("%-30s %9" PRId64 "%s\n", features[i].name, cases, is_rare ? "  FAILED: too few" : "");
    is_enough &= !is_rare;
  }
  bool is_common = is_judged && run->counts.refused * 100 > run->passed * MOST_PERCENT_REFUSED;
  printf("%-30s %9" PRId64 "%s\n", "refused for a device's limit", run->counts.refused,
         is_common ? "  FAILED: too many" : "");
  return is_enough && !is_common;
}

static bool report_draws(const Run *run) {
  bool is_rare = run->passed >= CASES_TO_JUDGE_FEATURES && 2 * run->counts.drawn < run->passed;
  printf("%" PRId64 " cases had a script with decisions%s\n", run->counts.drawn,
         is_rare ? "  FAILED: too few" : "");
  printf("%" PRId64 " were refused for a device's limit\n", run->counts.refused);
  return !is_rare;
}

static bool check_cases(Run *run, const CommandLine *line) {
  int64_t first = command_line_integer(line, OPTION_SEED, 0);
  int64_t cases = command_line_integer(line, OPTION_CASES, DEFAULT_CASES);
  run->device = command_line_string(line, OPTION_DEVICE, NULL);
  run->only_interprets = command_line_has(line, OPTION_INTERPRET);
  run->job_count = (int)command_line_integer(line, OPTION_JOBS, 1);
  run->job_counts = mmap(NULL, MOST_JOBS * sizeof(StepCounts), PROT_READ | PROT_WRITE,
                         MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (run->job_counts == MAP_FAILED)
    give_up("mmap");
  run_cases(run, first, first + cases);
  bool is_enough = run->from_space ? report_draws(run) : report_steps(run);
  if (run->target->gpu && !run->from_space)
    is_enough &= report_features(run);
  printf("%" PRId64 " of %" PRId64 " cases passed, from seed %" PRId64 "\n", run->passed, cases,
         first);
  return is_enough && !run->failed;
}

static int run_command(Run *run, int argc, char **argv) {
  CommandLine line = command_line_parse(&run->session.arena, &command, argc, argv);
  if (line.outcome != COMMAND_RUN) {
    fputs(line.text, line.outcome == COMMAND_INFORM ? stdout : stderr);
    return line.outcome == COMMAND_INFORM ? EXIT_SUCCESS : EXIT_USAGE;
  }
  if (!succeeded(
          target_load(command_line_string(&line, OPTION_TARGET, "host"), NULL, 0, &run->target)))
    return EXIT_FAILURE;
  run->from_space = command_line_has(&line, OPTION_SPACE);
  bool passed = command_line_has(&line, OPTION_PRINT)
                    ? batch_print(&run->session, run->target,
                                  command_line_integer(&line, OPTION_SEED, 0), run->from_space)
                    : check_cases(run, &line);
  return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv) {
  Run run = {0};
  int status = succeeded(session_open(&run.session, "case.mlir", &(NpucCompileOptions){0}))
                   ? run_command(&run, argc, argv)
                   : EXIT_FAILURE;
  run_close(&run);
  return status;
}
