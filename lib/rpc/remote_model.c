// npuc/remote.h: a model whose jobs go to a client of its own.
#include "npuc/remote.h"

#include "rpc/client.h"
#include "runtime/instance.h"
#include "support/sized_options.h"

#include <pthread.h>

typedef struct {
  Delegate delegate;
  pthread_mutex_t lock;
  RpcClient *client;
  const char *driver;
  uint64_t timeout_ms;
} RemoteModel;

static NpucError *run(Delegate *delegate, Arena *arena, Job job, JobResult *results) {
  RemoteModel *remote = (RemoteModel *)delegate;
  job.options.driver = remote->driver;
  job.options.timeout_ms = remote->timeout_ms;
  pthread_mutex_lock(&remote->lock);
  NpucError *error = rpc_run(remote->client, arena, &job, results, NULL);
  pthread_mutex_unlock(&remote->lock);
  return error;
}

static void release(Delegate *delegate) {
  RemoteModel *remote = (RemoteModel *)delegate;
  rpc_close(remote->client);
  pthread_mutex_destroy(&remote->lock);
}

NpucError *npuc_model_load_remote(const char *path, const char *url,
                                  const NpucRemoteOptions *options, NpucModel **model) {
  *model = NULL;
  NpucRemoteOptions chosen;
  NpucModel *inspected = NULL;
  RpcClient *client = NULL;
  NpucError *error = sized_options_read(options, &chosen, sizeof chosen, "NpucRemoteOptions");
  if (!error && !url)
    error = error_new("the URL is NULL");
  if (!error)
    error = model_inspect(path, &inspected);
  if (!error)
    error = rpc_connect(url, &(RpcOptions){.token = chosen.token}, &client);
  if (error) {
    npuc_model_unload(inspected);
    return error;
  }
  RemoteModel *remote = ARENA_NEW(&inspected->arena, RemoteModel, 1);
  remote->delegate = (Delegate){run, release};
  pthread_mutex_init(&remote->lock, NULL);
  remote->client = client;
  remote->driver = chosen.driver ? arena_printf(&inspected->arena, "%s", chosen.driver) : NULL;
  remote->timeout_ms = chosen.timeout_ms;
  inspected->delegate = &remote->delegate;
  *model = inspected;
  return NULL;
}
