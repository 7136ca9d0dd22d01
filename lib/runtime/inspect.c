#include "runtime/inspect.h"

#include "runtime/model.h"

NpucError *model_inspect(const char *path, NpucModel **model) {
  return model_open(path, shared_object_inspect, model);
}
