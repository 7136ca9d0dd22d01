// The machines that measure. Each works in a thread of its own, which never touches MLIR.
#pragma once

#include "npuc/compiler.h"
#include "rpc/client.h"
#include "tune/budget.h"

#include <pthread.h>

typedef struct Devices Devices;

typedef struct {
  Devices *owner;
  const char *url; // NULL for this machine
  RpcClient *client;
  pthread_t thread;
  bool has_thread;
  NpucError *loss;  // why its connection last failed; NULL while that holds
  bool is_missed;   // the user has been told of the loss
  double next_call; // when it is tried again; infinite once it is dropped
  int losses;       // in a row
  int64_t trials;
} Device;

// False when the device was lost, so that the item must be done again.
typedef bool DeviceWork(Device *device, void *item);

typedef struct {
  void *item;
  atomic_int state;
  int attempts;
} Assignment;

// It must not move while it is open.
struct Devices {
  Arena arena;
  Budget *budget;
  NpucWarningHandler warn;
  void *warn_data;
  const char *token; // as in RpcOptions
  Device *items;
  int count;
  bool shares_host; // so compiling here would disturb a measurement
  size_t cores;     // the least among them

  DeviceWork *work;
  Assignment *assignments;
  int assignment_count;
};

// Without URLs it starts servers on this machine: one, or one for each core if the costs are a
// simulator's. A device that cannot be reached is dropped with a warning, unless all are. The
// caller has set the budget, the handler and the token, and closes the devices after an error too.
NPUC_MUST_USE NpucError *devices_open(Devices *devices, const char *const *urls, int url_count,
                                      bool simulates);
void devices_close(Devices *devices);
int devices_at_hand(const Devices *devices);

// Starts `work` on each item, on whichever device is free.
void devices_start(Devices *devices, DeviceWork *work, void *const *items, int count);
// Waits for that. An item stays undone if the budget is cut off, or if it keeps costing devices
// their connections. The error says that no device is left.
NPUC_MUST_USE NpucError *devices_finish(Devices *devices);

// For DeviceWork. `*failure` is NULL exactly with RPC_DONE. A device whose server breaks the
// protocol is dropped, and the outcome is RPC_LOST.
RpcOutcome device_run(Device *device, Arena *arena, const Job *job, JobResult *results,
                      const char **failure);
