// Runs steps.
#include "interp/reference/machine.h"

#include "support/integer.h"

#include <string.h>

bool run_steps(StepList steps) {
  for (int i = 0; i < steps.count; i++)
    if (!steps.items[i]->run(steps.items[i]))
      return false;
  return true;
}

// An index from data may be anything, so the sum is wide enough not to wrap into range.
static inline __int128 form_value(const Form *form, int lane) {
  unsigned __int128 sum = (unsigned __int128)(form->constant + ((__int128)form->stride * lane));
  for (int i = 0; i < form->uniform.count; i++) {
    LaneTerm term = form->uniform.items[i];
    sum += (unsigned __int128)((__int128)(int64_t)term.lanes[0] * (int64_t)term.factor);
  }
  for (int i = 0; i < form->varying.count; i++) {
    LaneTerm term = form->varying.items[i];
    sum += (unsigned __int128)((__int128)(int64_t)term.lanes[lane] * (int64_t)term.factor);
  }
  return (__int128)sum;
}

static inline bool all_hold(FormList guard, int lane) {
  for (int i = 0; i < guard.count; i++)
    if (form_value(&guard.items[i], lane) < 0)
      return false;
  return true;
}

// Whether each form runs in a straight line over the lanes, so that its two ends tell all.
static bool are_straight(FormList forms) {
  for (int i = 0; i < forms.count; i++)
    if (forms.items[i].varying.count)
      return false;
  return true;
}

static bool holds_in_all_lanes(FormList guard, int width) {
  return are_straight(guard) && all_hold(guard, 0) && all_hold(guard, width - 1);
}

//===--- Arithmetic ---===//

bool step_instruction(const Step *step) {
  step->instruction.execute(&step->instruction, step->width);
  for (int i = 0; step->result.origins && i < step->width; i++) {
    const void *origin = NULL;
    for (int k = 0; !origin && k < MAX_SCALAR_OPERANDS; k++)
      origin = step->operands[k].origins[i];
    step->result.origins[i] = origin;
  }
  return true;
}

bool step_select(const Step *step) {
  step->instruction.execute(&step->instruction, step->width);
  const Register *operands = step->operands;
  for (int i = 0; step->result.origins && i < step->width; i++)
    step->result.origins[i] = operands[0].origins[i]
                                  ? operands[0].origins[i]
                                  : operands[operands[0].lanes[i] ? 1 : 2].origins[i];
  return true;
}

bool step_copy(const Step *step) {
  Register from = step->operands[0], to = step->result;
  int stride = from.width > 1;
  if (step->mask) {
    for (int i = 0; i < to.width; i++)
      to.lanes[i] = step->mask[i] ? from.lanes[stride ? i : 0] : to.lanes[i];
  } else if (stride) {
    memmove(to.lanes, from.lanes, (size_t)to.width * sizeof(Lane));
  } else {
    Lane value = from.lanes[0];
    for (int i = 0; i < to.width; i++)
      to.lanes[i] = value;
  }
  for (int i = 0; to.origins && i < to.width; i++)
    if (!step->mask || step->mask[i])
      to.origins[i] = from.origins[stride ? i : 0];
  return true;
}

bool step_index(const Step *step) {
  for (int i = 0; i < step->width; i++)
    step->result.lanes[i] = (Lane)form_value(step->indices.items, i);
  return true;
}

bool step_floordiv(const Step *step) {
  for (int i = 0; i < step->width; i++)
    step->result.lanes[i] =
        (Lane)floor_div((int64_t)form_value(step->indices.items, i), step->number);
  return true;
}

bool step_mod(const Step *step) {
  for (int i = 0; i < step->width; i++)
    step->result.lanes[i] =
        (Lane)floor_mod((int64_t)form_value(step->indices.items, i), step->number);
  return true;
}

bool step_check_axis(const Step *step) {
  __int128 value = form_value(step->indices.items, 0);
  step->result.lanes[0] = (Lane)value;
  return (value >= 0 && value < step->number) ||
         op_error(step->op, "runs with its axis '%s' at %lld, outside its extent of %lld",
                  (const char *)step->data, (long long)value, (long long)step->number);
}

//===--- Control ---===//

bool step_for(const Step *step) {
  int width = step->result.width;
  for (int64_t next = 0; next < step->number; next += width) {
    int64_t first = min_i64(next, step->number - width);
    for (int i = 0; i < width; i++)
      step->result.lanes[i] = (Lane)(first + i);
    if (!run_steps(step->body))
      return false;
  }
  return true;
}

bool step_for_varying(const Step *step) {
  int64_t extent = (int64_t)form_value(step->indices.items, 0);
  for (int64_t i = 0; i < extent; i++) {
    step->result.lanes[0] = (Lane)i;
    if (!run_steps(step->body))
      return false;
  }
  return true;
}

bool guard_holds(const Step *step) { return all_hold(step->guard, 0); }

bool step_if(const Step *step) {
  return run_steps(guard_holds(step) ? step->body : step->otherwise);
}

bool step_if_any(const Step *step) {
  bool all = holds_in_all_lanes(step->guard, step->width), any = all;
  for (int i = 0; i < step->width; i++) {
    step->result.lanes[i] = all || all_hold(step->guard, i);
    any |= step->result.lanes[i];
  }
  return !any || run_steps(step->body);
}

//===--- Memory ---===//

// In elements; negative outside the buffer.
static inline int64_t offset_in_lane(const Step *step, int lane) {
  const int64_t *dims = step->buffer->shape.dims;
  int64_t offset = 0;
  for (int i = 0; i < step->indices.count; i++) {
    __int128 index = form_value(&step->indices.items[i], lane);
    if ((unsigned __int128)index >= (unsigned __int128)dims[i])
      return -1;
    offset = (offset * dims[i]) + (int64_t)index;
  }
  return offset;
}

static bool report_access(const Step *step, int lane, const char *verb, bool is_outside) {
  const Buffer *buffer = step->buffer;
  int64_t position[MAX_RANK];
  for (int i = 0; i < step->indices.count; i++)
    position[i] = (int64_t)form_value(&step->indices.items[i], lane);
  Arena arena = {0};
  const char *problem = "which nothing has written";
  if (is_outside)
    problem = arena_printf(&arena, "outside its shape of %s", shape_text(&arena, buffer->shape));
  else if (buffer->overwritten_by)
    problem =
        arena_printf(&arena, "whose place in %s has since been given to %s",
                     buffer->is_shared ? "shared memory" : "the arena", buffer->overwritten_by);
  const char *message =
      arena_printf(&arena, "%s element %s of %s, %s", verb,
                   position_text(&arena, position, step->indices.count), buffer->name, problem);
  bool goes_on = is_outside ? op_error(step->op, "%s", message) : report_unwritten(step, message);
  arena_free(&arena);
  return goes_on;
}

static bool report_origin(const Step *read, const Step *store) {
  Arena arena = {0};
  bool goes_on = report_unwritten(
      read, arena_printf(&arena, "reads an element of %s that holds nothing, and %s gets the value",
                         read->buffer->name, store->buffer->name));
  arena_free(&arena);
  return goes_on;
}

static inline void gather(Lane *restrict lanes, int count, const char *first, int64_t stride,
                          size_t bytes) {
  for (int i = 0; i < count; i++) {
    Lane element = 0;
    memcpy(&element, first + (i * stride * (int64_t)bytes), bytes);
    lanes[i] = element;
  }
}

// `number` is 1 for a bool, which any byte but zero makes true.
static inline void read_elements(const Step *step, Lane *lanes, int count, int64_t offset,
                                 int64_t stride) {
  const Buffer *buffer = step->buffer;
  const char *first = buffer->data + (buffer->is_splat ? 0 : offset * buffer->element_bytes);
  stride = buffer->is_splat ? 0 : stride;
  switch (buffer->element_bytes) {
  case 8:
    gather(lanes, count, first, stride, 8);
    break;
  case 4:
    gather(lanes, count, first, stride, 4);
    break;
  case 2:
    gather(lanes, count, first, stride, 2);
    break;
  default:
    gather(lanes, count, first, stride, 1);
  }
  for (int i = 0; step->number && i < count; i++)
    lanes[i] = lanes[i] != 0;
}

// The usual read of a te.compute needs its checks only at the two ends. Its masked lanes are not
// used.
static bool load_straight(const Step *step) {
  if (step->width == 1 || step->buffer->written || step->result.origins ||
      !are_straight(step->indices) || !holds_in_all_lanes(step->guard, step->width))
    return false;
  int64_t first = offset_in_lane(step, 0), last = offset_in_lane(step, step->width - 1);
  if (first < 0 || last < 0)
    return false;
  read_elements(step, step->result.lanes, step->width, first, (last - first) / (step->width - 1));
  return true;
}

bool step_load(const Step *step) {
  if (load_straight(step))
    return true;
  Register result = step->result, fallback = step->operands[0];
  for (int i = 0; i < step->width; i++) {
    if ((step->mask && !step->mask[i]) || !all_hold(step->guard, i)) {
      result.lanes[i] = fallback.lanes ? fallback.lanes[i] : 0;
      if (result.origins)
        result.origins[i] = fallback.lanes ? fallback.origins[i] : NULL;
      continue;
    }
    int64_t offset = offset_in_lane(step, i);
    if (offset < 0)
      return report_access(step, i, "reads", true);
    if (step->watch && !watch_access(step, offset))
      return false;
    bool is_written = !step->buffer->written || step->buffer->written[offset];
    if (result.origins)
      result.origins[i] = is_written ? NULL : step;
    else if (!is_written && !report_access(step, i, "reads", false))
      return false;
    read_elements(step, &result.lanes[i], 1, offset, 0);
  }
  return true;
}

bool step_store(const Step *step) {
  const Buffer *buffer = step->buffer;
  Register value = step->operands[0];
  for (int i = 0; i < step->width; i++) {
    if (step->mask && !step->mask[i])
      continue;
    int64_t offset = offset_in_lane(step, i);
    if (offset < 0)
      return report_access(step, i, "writes", true);
    const Step *origin = value.origins ? value.origins[i] : NULL;
    if ((step->watch && !watch_access(step, offset)) || (origin && !report_origin(origin, step)))
      return false;
    char *element = buffer->data + (offset * buffer->element_bytes);
    if (buffer->element_bytes == 4)
      memcpy(element, &value.lanes[i], 4);
    else
      memcpy(element, &value.lanes[i], (size_t)buffer->element_bytes);
    if (buffer->written)
      buffer->written[offset] = 1;
  }
  return true;
}

bool step_alloc(const Step *step) {
  memset(step->buffer->written, 0, (size_t)shape_elements(step->buffer->shape));
  step->buffer->overwritten_by = NULL;
  return true;
}
