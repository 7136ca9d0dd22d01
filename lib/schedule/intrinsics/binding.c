#include "schedule/intrinsics/binding.h"

#include "dialects/loop/loop.h"

#include <inttypes.h>

Binding binding_new(IndexContext *indices, const Intrinsic *intrinsic, const MlirOperation *loops) {
  int count = intrinsic->parameters.count;
  Binding binding = {indices, intrinsic, loops, ARENA_NEW(indices->arena, int64_t, count),
                     ARENA_NEW(indices->arena, bool, count)};
  for (int i = 0; i < count; i++)
    binding.values[i] = intrinsic->parameters.items[i].range.low;
  return binding;
}

// NULL, or what the intrinsic takes instead.
static const char *bind(Binding *binding, Size size, int64_t value) {
  Arena *arena = binding->indices->arena;
  if (size.parameter == NO_PARAMETER)
    return value == size.fixed ? NULL : arena_printf(arena, "%" PRId64, size.fixed);
  Parameter parameter = binding->intrinsic->parameters.items[size.parameter];
  if (binding->is_bound[size.parameter] && binding->values[size.parameter] != value)
    return arena_printf(arena, "%%%s, which is already %" PRId64, parameter.name,
                        binding->values[size.parameter]);
  if (value < parameter.range.low || value > parameter.range.high)
    return arena_printf(arena, "%%%s in [%" PRId64 ", %" PRId64 "]", parameter.name,
                        parameter.range.low, parameter.range.high);
  binding->values[size.parameter] = value;
  binding->is_bound[size.parameter] = true;
  return NULL;
}

const char *bind_extent(Binding *binding, int axis, int64_t extent) {
  Arena *arena = binding->indices->arena;
  IntrinsicAxis own = binding->intrinsic->axes.items[axis];
  const char *wanted = extent ? bind(binding, own.extent, extent) : "at least 1";
  if (!wanted)
    return NULL;
  if (!binding->loops[axis].ptr)
    return arena_printf(arena, "no %s loop is left for axis %%%s, whose extent is %s",
                        axis < binding->intrinsic->spatial_count ? "spatial" : "reduced", own.name,
                        wanted);
  return arena_printf(arena, "loop '%s' has %" PRId64 " iterations, but axis %%%s takes %s",
                      loop_name(binding->loops[axis]), extent, own.name, wanted);
}

const char *bind_stride(Binding *binding, int operand, int axis, Index position) {
  Arena *arena = binding->indices->arena;
  MlirOperation loop = binding->loops[axis];
  IntrinsicOperand own = binding->intrinsic->operands.items[operand];
  if (!index_is_linear_in(position, loop_variable(loop)))
    return arena_printf(arena,
                        "the access for %%%s has no constant stride along loop '%s', whose "
                        "variable it divides; split the loop by the divisor",
                        own.name, loop_name(loop));
  int64_t stride = index_step(position, loop_variable(loop));
  const char *wanted = bind(binding, own.strides[axis], stride);
  if (!wanted)
    return NULL;
  return arena_printf(arena,
                      "the access for %%%s has stride %" PRId64
                      " along loop '%s', but along axis %%%s it must have %s",
                      own.name, stride, loop_name(loop), binding->intrinsic->axes.items[axis].name,
                      wanted);
}
