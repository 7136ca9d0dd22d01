#include "tune/devices.h"

#include "support/cpu.h"

#include <math.h>
#include <poll.h>
#include <string.h>

enum { WAITING, TAKEN, FINISHED };
enum { MOST_SIMULATORS = 16, MOST_ATTEMPTS = 3, NAP_MILLISECONDS = 50 };

// Long enough for a board to start again.
static const double patience_seconds = 120;
static const double first_pause_seconds = 0.1, longest_pause_seconds = 15;

static const char *device_name(const Device *device) {
  return device->url ? device->url : "this machine's server";
}

static bool is_dropped(const Device *device) { return isinf(device->next_call); }

static void warn(Devices *devices, const char *message) {
  if (devices->warn)
    devices->warn(message, devices->warn_data);
}

// A command may well lead elsewhere, but to assume so would spoil the times if it does not.
static bool is_on_this_machine(const char *url) {
  if (!url || strncmp(url, "exec:", strlen("exec:")) == 0)
    return true;
  static const char *const loopbacks[] = {"localhost", "127.", "[::1]"};
  const char *host = strstr(url, "://") + strlen("://"), *at = strchr(host, '@');
  for (int i = 0; i < COUNT_OF(loopbacks); i++)
    if (strncmp(at ? at + 1 : host, loopbacks[i], strlen(loopbacks[i])) == 0)
      return true;
  return false;
}

static bool should_stop(void *budget) { return budget_is_cut_off(budget); }

static NpucError *check_times_count(Devices *devices, const Device *device) {
  const RpcDevice *facts = rpc_device(device->client), *first = rpc_device(devices->items->client);
  if (facts->is_emulated)
    return error_new("%s runs under an emulator, whose times say nothing of the real processor's; "
                     "tune on the processor itself",
                     device_name(device));
  if (strcmp(facts->architecture, first->architecture) != 0 ||
      strcmp(facts->features, first->features) != 0)
    return error_new("%s and %s have different kinds of processor; tune for each in a run of its "
                     "own",
                     device_name(devices->items), device_name(device));
  if (strcmp(facts->processor, first->processor) != 0)
    warn(devices, arena_printf(&devices->arena,
                               "%s has the processor '%s' and %s has '%s', so what is best on one "
                               "may not be on the other",
                               device_name(devices->items), first->processor, device_name(device),
                               facts->processor));
  return NULL;
}

NpucError *devices_open(Devices *devices, const char *const *urls, int url_count, bool simulates) {
  for (int i = 0; i < url_count; i++) {
    NpucError *error = rpc_check_url(urls[i]);
    if (error)
      return error;
  }
  int local_count = simulates ? (int)fmin(cpu_usable_cores(), MOST_SIMULATORS) : 1;
  int wanted = url_count ? url_count : local_count;
  devices->items = ARENA_NEW(&devices->arena, Device, wanted);
  RpcOptions options = {
      .token = devices->token, .should_stop = should_stop, .context = devices->budget};
  for (int i = 0; i < wanted; i++) {
    Device *device = &devices->items[devices->count];
    *device = (Device){.owner = devices, .url = url_count ? urls[i] : NULL};
    NpucError *error = rpc_connect(device->url, &options, &device->client);
    if (error && !devices->count && i == wanted - 1)
      return error;
    if (error) {
      warn(devices, arena_printf(&devices->arena, "tuning goes on without a device: %s",
                                 npuc_error_message(error)));
      npuc_error_free(error);
      continue;
    }
    size_t cores = rpc_device(device->client)->cores;
    devices->cores = devices->count++ && devices->cores < cores ? devices->cores : cores;
    devices->shares_host |= is_on_this_machine(device->url);
    if (!simulates && (error = check_times_count(devices, device)))
      return error;
  }
  return NULL;
}

void devices_close(Devices *devices) {
  for (int i = 0; i < devices->count; i++) {
    rpc_close(devices->items[i].client);
    npuc_error_free(devices->items[i].loss);
  }
  arena_free(&devices->arena);
}

int devices_at_hand(const Devices *devices) {
  int count = 0;
  for (int i = 0; i < devices->count; i++)
    count += devices->items[i].next_call <= budget_now(devices->budget);
  return count;
}

RpcOutcome device_run(Device *device, Arena *arena, const Job *job, JobResult *results,
                      const char **failure) {
  const Budget *budget = device->owner->budget;
  *failure = "the budget has run out";
  if (budget_is_cut_off(budget))
    return RPC_LOST;
  RpcOutcome outcome;
  NpucError *error = rpc_run(device->client, arena, job, results, &outcome);
  *failure = error ? arena_printf(arena, "%s", npuc_error_message(error)) : NULL;
  // Ctrl-C may have reached the server too.
  if (error && budget_is_cut_off(budget)) {
    npuc_error_free(error);
    return RPC_LOST;
  }
  npuc_error_free(device->loss);
  if (outcome == RPC_GARBLED) {
    device->loss = error;
    device->next_call = INFINITY;
    device->is_missed = false;
    return RPC_LOST;
  }
  device->loss = outcome == RPC_LOST ? error : NULL;
  device->losses = outcome == RPC_LOST ? device->losses + 1 : 0;
  if (outcome == RPC_LOST)
    device->next_call = budget_now(budget) +
                        fmin(ldexp(first_pause_seconds, device->losses - 1), longest_pause_seconds);
  else
    npuc_error_free(error);
  return outcome;
}

static void *serve(void *data) {
  Device *device = data;
  const Devices *devices = device->owner;
  for (int i = 0; i < devices->assignment_count; i++) {
    Assignment *assignment = &devices->assignments[i];
    if (!atomic_compare_exchange_strong(&assignment->state, &(int){WAITING}, TAKEN))
      continue;
    bool was_well = !device->loss;
    if (!devices->work(device, assignment->item)) {
      assignment->attempts += was_well || device->losses == 1;
      assignment->state = assignment->attempts < MOST_ATTEMPTS ? WAITING : FINISHED;
      break;
    }
    assignment->state = FINISHED;
  }
  return NULL;
}

static void start_threads(Devices *devices) {
  for (int i = 0; i < devices->count; i++) {
    Device *device = &devices->items[i];
    if (device->next_call > budget_now(devices->budget))
      continue;
    device->has_thread = pthread_create(&device->thread, NULL, serve, device) == 0;
    if (!device->has_thread)
      serve(device);
  }
}

static void join_threads(Devices *devices) {
  for (int i = 0; i < devices->count; i++) {
    Device *device = &devices->items[i];
    if (device->has_thread)
      pthread_join(device->thread, NULL);
    device->has_thread = false;
    if (device->loss && !device->is_missed)
      warn(devices,
           arena_printf(&devices->arena, "a device is %s: %s",
                        is_dropped(device) ? "dropped, since its server breaks the protocol"
                                           : "lost, and will be tried again",
                        npuc_error_message(device->loss)));
    device->is_missed = device->loss != NULL;
  }
}

void devices_start(Devices *devices, DeviceWork *work, void *const *items, int count) {
  devices->work = work;
  devices->assignments = ARENA_NEW(&devices->arena, Assignment, count);
  devices->assignment_count = count;
  for (int i = 0; i < count; i++)
    devices->assignments[i].item = items[i];
  start_threads(devices);
}

static bool has_waiting_work(const Devices *devices) {
  for (int i = 0; i < devices->assignment_count; i++)
    if (devices->assignments[i].state == WAITING)
      return true;
  return false;
}

// NULL while any device is well.
static const Device *last_lost(const Devices *devices) {
  for (int i = 0; i < devices->count; i++)
    if (!devices->items[i].loss)
      return NULL;
  return &devices->items[devices->count - 1];
}

static bool all_are_dropped(const Devices *devices) {
  for (int i = 0; i < devices->count; i++)
    if (!is_dropped(&devices->items[i]))
      return false;
  return true;
}

NpucError *devices_finish(Devices *devices) {
  const Budget *budget = devices->budget;
  join_threads(devices);
  double give_up = budget_now(budget) + patience_seconds;
  while (has_waiting_work(devices) && !budget_is_cut_off(budget) && !all_are_dropped(devices)) {
    if (last_lost(devices) && budget_now(budget) > give_up)
      break;
    if (!devices_at_hand(devices))
      poll(NULL, 0, NAP_MILLISECONDS);
    start_threads(devices);
    join_threads(devices);
  }
  const Device *lost = last_lost(devices);
  if (!lost || budget_is_stopped(budget) ||
      (!all_are_dropped(devices) && (lost->losses == 1 || !has_waiting_work(devices))))
    return NULL;
  return error_new("no device is left: %s; the database has all that was measured, and a new run "
                   "continues from it",
                   npuc_error_message(lost->loss));
}
