// Runs an entry point that --convert-loop-to-manifest has turned into a table of launches.
#include "interp/reference.h"

#include "dialects/loop/loop.h"
#include "interp/reference/machine.h"
#include "ir/function.h"
#include "runtime/artifact_format.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
  Arena arena;
  Interpreter interpreter;
  MlirOperation module, manifest;
  MlirStringRef bytes;
  const InterpTensor *inputs;
  uint64_t input_count;
  const ArtifactEntry *entry;
  Buffer pool;
  BufferList outputs, in_arena;
} Host;

static bool damaged(const Host *host) {
  return op_error(host->manifest, "holds a manifest that does not fit the module");
}

// An aligned copy of a table, which ends with an item of zeros. NULL when it is out of range.
static const void *table_of(Host *host, ArtifactSpan span, size_t size) {
  if (span.offset > host->bytes.length || span.count > (host->bytes.length - span.offset) / size)
    return NULL;
  return memcpy(arena_alloc(&host->arena, span.count + 1, size), host->bytes.data + span.offset,
                span.count * size);
}

static Buffer *keep(Host *host, Buffer buffer) {
  return arena_copy(&host->arena, &buffer, 1, sizeof buffer);
}

static Buffer *weight_at(Host *host, ArtifactBuffer place) {
  MlirAttribute weights = op_attribute(host->module, "npuc.weights");
  for (intptr_t i = 0; weights.ptr && i < mlirArrayAttrGetNumElements(weights); i++) {
    MlirAttribute record = mlirArrayAttrGetElement(weights, i);
    MlirAttribute offset = mlirDictionaryAttrGetElementByName(record, string_ref("offset"));
    MlirAttribute value = mlirDictionaryAttrGetElementByName(record, string_ref("value"));
    Buffer buffer;
    if ((uint64_t)mlirIntegerAttrGetValueInt(offset) == place.offset &&
        (uint64_t)shaped_type_bytes(mlirAttributeGetType(value)) == place.bytes &&
        buffer_of_constant(&host->arena, value, op_location(host->manifest), &buffer))
      return keep(host, buffer);
  }
  return NULL;
}

// The manifest does not name buffers, so those of one place and one type count as one.
static Buffer *arena_buffer(Host *host, ArtifactBuffer place, Buffer buffer) {
  uint64_t size = (uint64_t)buffer_bytes(&host->pool);
  if (place.offset > size || place.bytes > size - place.offset)
    return NULL;
  buffer.data = host->pool.data + place.offset;
  for (int i = 0; i < host->in_arena.count; i++) {
    Buffer *known = host->in_arena.items[i];
    if (known->data == buffer.data && known->element_bytes == buffer.element_bytes &&
        shape_equal(known->shape, buffer.shape))
      return known;
  }
  buffer.name = arena_printf(&host->arena, "the buffer at %llu", (unsigned long long)place.offset);
  if (!buffer_allocate(&buffer, true, op_location(host->manifest)))
    return NULL;
  Buffer *kept = keep(host, buffer);
  VEC_PUSH(&host->arena, &host->in_arena, kept);
  return kept;
}

static Buffer *buffer_at(Host *host, ArtifactBuffer place, MlirType type) {
  Buffer wanted = buffer_of_type(type, "an input"), *found = NULL;
  if (place.bytes != (uint64_t)buffer_bytes(&wanted))
    return NULL;
  if (place.space == ARTIFACT_INPUT && place.index < host->input_count) {
    found = keep(host, wanted);
    found->data = (char *)host->inputs[place.index].data;
    found->is_splat = host->inputs[place.index].is_splat;
  } else if (place.space == ARTIFACT_OUTPUT && place.index < (uint64_t)host->outputs.count) {
    found = host->outputs.items[place.index];
  } else if (place.space == ARTIFACT_WEIGHTS) {
    found = weight_at(host, place);
  } else if (place.space == ARTIFACT_ARENA) {
    found = arena_buffer(host, place, wanted);
  }
  return found && shape_equal(found->shape, wanted.shape) ? found : NULL;
}

static bool run_step(Host *host, const ArtifactHeader *header, ArtifactStep step) {
  const ArtifactKernel *kernels = table_of(host, header->kernels, sizeof *kernels);
  const ArtifactBuffer *places = table_of(host, step.arguments, sizeof *places);
  if (!kernels || !places || step.kernel >= header->kernels.count)
    return damaged(host);
  const char *symbol = table_of(host, kernels[step.kernel].symbol, 1);
  MlirOperation kernel = symbol ? symbols_find(&host->interpreter.symbols, symbol) : NO_OP;
  if (!op_is(kernel, "func.func") || !op_body(kernel).ptr || !function_is_on_buffers(kernel) ||
      (uint64_t)op_argument_count(kernel) != step.arguments.count)
    return damaged(host);
  Buffer **arguments = ARENA_NEW(&host->arena, Buffer *, step.arguments.count);
  for (int i = 0; i < op_argument_count(kernel); i++) {
    arguments[i] = buffer_at(host, places[i], value_type(op_argument(kernel, i)));
    if (!arguments[i])
      return damaged(host);
  }
  return launch_kernel(&host->interpreter, kernel, arguments, host->in_arena);
}

static bool run_entry(Host *host, const char *name, TypeList output_types) {
  const ArtifactHeader *header = table_of(host, (ArtifactSpan){0, 1}, sizeof *header);
  const ArtifactEntry *entries = header ? table_of(host, header->entries, sizeof *entries) : NULL;
  const ArtifactEntry *entry = NULL;
  for (uint64_t i = 0; entries && i < header->entries.count; i++) {
    const char *candidate = table_of(host, entries[i].name, 1);
    if (candidate && strcmp(candidate, name) == 0)
      entry = &entries[i];
  }
  const ArtifactArena *arenas = entry ? table_of(host, entry->arenas, sizeof *arenas) : NULL;
  const ArtifactStep *steps = entry ? table_of(host, entry->steps, sizeof *steps) : NULL;
  if (!arenas || !steps || entry->inputs.count != host->input_count || arenas->bytes > MAX_ELEMENTS)
    return damaged(host);
  host->entry = entry;
  MlirLocation location = op_location(host->manifest);
  host->pool =
      (Buffer){.name = "the arena", .shape = {1, {(int64_t)arenas->bytes}}, .element_bytes = 1};
  bool succeeded = buffer_allocate(&host->pool, false, location);
  for (int i = 0; succeeded && i < output_types.count; i++) {
    Buffer *output = keep(
        host, buffer_of_type(output_types.items[i], arena_printf(&host->arena, "output %d", i)));
    VEC_PUSH(&host->arena, &host->outputs, output);
    succeeded = buffer_allocate(output, true, location);
  }
  for (uint64_t i = 0; succeeded && i < entry->steps.count; i++)
    succeeded = run_step(host, header, steps[i]);
  return succeeded;
}

static const char *word_at(const Host *host, uint64_t offset) {
  uint64_t size = (uint64_t)buffer_bytes(&host->pool);
  return offset < size && size - offset >= sizeof(uint64_t) ? host->pool.data + offset : NULL;
}

static bool checks_pass(Host *host) {
  const ArtifactCheck *checks = table_of(host, host->entry->checks, sizeof *checks);
  for (uint64_t i = 0; i < host->entry->checks.count; i++) {
    const char *message = checks ? table_of(host, checks[i].message, 1) : NULL;
    if (!message || !word_at(host, checks[i].offset))
      return damaged(host);
    if (!status_passes(host->manifest, word_at(host, checks[i].offset), message))
      return false;
  }
  return true;
}

static bool shrink_output(Host *host, int index, InterpTensor *output) {
  const ArtifactTensor *tensors = table_of(host, host->entry->outputs, sizeof *tensors);
  if (!tensors || (uint64_t)index >= host->entry->outputs.count)
    return damaged(host);
  ArtifactSpan span = tensors[index].size_offsets;
  const int64_t *offsets = table_of(host, span, sizeof *offsets);
  Shape shape = shape_of(output->type);
  for (int d = 0; span.count && d < shape.rank; d++) {
    if (!offsets || span.count != (uint64_t)shape.rank ||
        (offsets[d] != -1 && !word_at(host, (uint64_t)offsets[d])))
      return damaged(host);
    if (offsets[d] != -1)
      memcpy(&shape.dims[d], host->pool.data + offsets[d], sizeof(int64_t));
  }
  return shrink_result(host->manifest, output, shape);
}

static bool run_from_manifest(Host *host, const char *name, TypeList types, InterpTensor *outputs) {
  bool succeeded = run_entry(host, name, types) && checks_pass(host);
  if (!deliver_outputs(succeeded, host->outputs, types, host->module, outputs))
    return false;
  for (int i = 0; succeeded && i < types.count; i++)
    succeeded = shrink_output(host, i, &outputs[i]);
  for (int i = 0; !succeeded && i < types.count; i++)
    interp_free(outputs[i]);
  return succeeded;
}

bool reference_run_entry(MlirOperation module, const char *name, const InterpTensor *inputs,
                         int input_count, TypeList output_types, InterpTensor *outputs) {
  Host host = {.module = module, .inputs = inputs, .input_count = (uint64_t)input_count};
  host.interpreter = interpreter_of(&host.arena, module);
  host.manifest = symbols_find(&host.interpreter.symbols, ARTIFACT_MANIFEST_SYMBOL);
  bool succeeded;
  if (op_is(host.manifest, "llvm.mlir.global") && op_string(host.manifest, "value")) {
    host.bytes = mlirStringAttrGetValue(op_attribute(host.manifest, "value"));
    succeeded = run_from_manifest(&host, name, output_types, outputs);
  } else {
    MlirOperation function = symbols_find(&host.interpreter.symbols, name);
    succeeded = function.ptr
                    ? reference_run_as(function, inputs, input_count, output_types, outputs)
                    : ir_error(op_location(module), "there is no entry point '%s'", name);
  }
  for (int i = 0; i < host.in_arena.count; i++)
    free(host.in_arena.items[i]->written);
  free(host.pool.data);
  arena_free(&host.arena);
  return succeeded;
}
