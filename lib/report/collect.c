#include "report/report.h"

#include "dialects/graph/graph.h"
#include "dialects/loop/loop.h"
#include "dialects/npu/npu.h"
#include "ir/constant.h"
#include "ir/function.h"
#include "support/integer.h"

#include <string.h>

typedef VEC(ReportGroup) Groups;

static const char *plain_type(Arena *arena, MlirType type) {
  Shape shape = shape_of(type);
  const char *element = type_text(arena, element_of(type));
  return shape.rank ? arena_printf(arena, "%sx%s", shape_text(arena, shape), element) : element;
}

static ReportTensor describe_tensor(Arena *arena, MlirType type) {
  ReportTensor tensor = {.type = plain_type(arena, type)};
  if (!type_has_layout(type))
    return tensor;
  Text text = {.arena = arena};
  mlirAttributePrint(mlirRankedTensorTypeGetEncoding(type), text_append_piece, &text);
  const char *start = text_string(&text) + strcspn(text_string(&text), "(");
  tensor.layout = arena_string(arena, start, *start ? strlen(start) - strlen(">") : 0);
  return tensor;
}

static void note_group(Report *report, MlirOperation op) {
  Arena *arena = report->arena;
  OpList members = group_members(arena, op);
  ReportGroup group = {0};
  for (int i = 0; i < members.count; i++)
    VEC_PUSH(arena, &group.operators, graph_op_kind(graph_op(members.items[i])));
  ValueList inputs = op_captures(arena, op);
  for (int i = 0; i < inputs.count; i++)
    VEC_PUSH(arena, &group.inputs, describe_tensor(arena, value_type(inputs.items[i])));
  for (int i = 0; i < op_result_count(op); i++) {
    MlirType type = value_type(op_result(op, i));
    VEC_PUSH(arena, &group.outputs, describe_tensor(arena, type));
    group.last_storage = shape_of(storage_type(type));
  }
  const void *location = group_location(arena, members).ptr;
  Groups *groups = map_get(&report->groups, location);
  if (!groups) {
    groups = ARENA_NEW(arena, Groups, 1);
    map_put(arena, &report->groups, location, groups);
  }
  VEC_PUSH(arena, groups, group);
}

static void note_groups(Report *report, MlirOperation function) {
  FOR_EACH_OP (op, op_body(function))
    if (op_is_group(op) || graph_op(op))
      note_group(report, op);
}

static void note_loops(Report *report, MlirOperation function) {
  Arena *arena = report->arena;
  OpList stages = op_collect(arena, function, "loop.stage"), largest = {0};
  double most = 0;
  for (int i = 0; i < stages.count; i++) {
    OpList around = loops_around(arena, stages.items[i]);
    double steps = 1;
    for (int j = 0; j < around.count; j++)
      steps *= (double)loop_extent(around.items[j]);
    if (steps > most) {
      most = steps;
      largest = around;
    }
  }
  ReportLoops *loops = ARENA_NEW(arena, ReportLoops, 1);
  for (int i = 0; i < largest.count; i++) {
    MlirOperation loop = largest.items[i];
    LoopKind kind = op_is(loop, "loop.for") ? loop_kind(loop) : LOOP_SERIAL;
    VEC_PUSH(arena, loops,
             (ReportLoop){arena_printf(arena, "%s", loop_name(loop)),
                          kind == LOOP_SERIAL ? NULL : loop_kind_name(kind), loop_extent(loop)});
  }
  map_put_string(arena, &report->loops, function_name(function), loops);
}

static int64_t operand_bytes(MlirOperation launch) {
  int64_t bytes = 0;
  for (int i = 0; i < op_operand_count(launch); i++)
    bytes += shaped_type_bytes(value_type(op_operand(launch, i)));
  return bytes;
}

// Groups may share a location, such as a convolution and the packing of its weights, which is
// folded away. They keep their order, and the shape of the output tells the rest apart.
static ReportGroup take_group(Report *report, MlirOperation launch) {
  Groups *groups = map_get(&report->groups, op_location(launch).ptr);
  int count = op_operand_count(launch);
  ReportGroup *found = NULL;
  for (int i = groups && count ? groups->count : 0; i-- > 0;) {
    ReportGroup *group = &groups->items[i];
    if (!group->is_launched &&
        shape_equal(group->last_storage, value_shape(op_operand(launch, count - 1))))
      found = group;
  }
  if (!found)
    return (ReportGroup){0};
  found->is_launched = true;
  return *found;
}

static void note_tiles(Arena *arena, MlirOperation root, ReportKernel *kernel) {
  OpList allocs = op_collect(arena, root, "loop.alloc");
  for (int i = 0; i < allocs.count; i++) {
    MlirValue buffer = op_result(allocs.items[i], 0);
    MlirType type = value_type(buffer);
    const char *name = op_string(allocs.items[i], "name");
    const char *memory = buffer_is_shared(buffer)    ? SCOPE_SHARED
                         : buffer_is_private(buffer) ? "local"
                                                     : buffer_scope(type);
    if (memory)
      VEC_PUSH(
          arena, &kernel->tiles,
          (ReportTile){name ? name : "", memory, plain_type(arena, type), shaped_type_bytes(type)});
  }
}

static void note_grids(Arena *arena, MlirOperation function, ReportKernel *kernel) {
  OpList grids = op_collect(arena, function, "loop.grid");
  for (int i = 0; i < grids.count; i++) {
    ReportGrid grid = {.shared_bytes = grid_shared_bytes(arena, grids.items[i])};
    for (int axis = 0; axis < GRID_AXES; axis++)
      grid.extents[axis] = grid_extent(grids.items[i], (GridAxis)axis);
    VEC_PUSH(arena, &kernel->grids, grid);
    note_tiles(arena, grids.items[i], kernel);
  }
}

static ReportKernel describe_launch(Report *report, MlirOperation launch, MlirOperation function) {
  Arena *arena = report->arena;
  const ReportLoops *loops = map_get_string(&report->loops, function_name(function));
  ReportKernel kernel = {.name = function_name(function),
                         .nodes = location_names(arena, op_location(launch)),
                         .is_on_npu = op_is_on_npu(function) || function_is_stream(function),
                         .is_on_gpu = report->target->gpu,
                         .flops = op_int(function, FLOPS_ATTRIBUTE, 0),
                         .macs = op_int(launch, MACS_ATTRIBUTE, 0),
                         .bytes = operand_bytes(launch),
                         .group = take_group(report, launch),
                         .loops = loops ? *loops : (ReportLoops){0},
                         .layer = -1};
  if (kernel.is_on_npu)
    note_tiles(arena, function, &kernel);
  return kernel;
}

static MlirOperation launched_function(const Map *symbols, MlirOperation op) {
  return op_is(op, "loop.launch") ? symbols_find(symbols, op_string(op, "kernel")) : NO_OP;
}

static ReportEntry *entry_named(Report *report, const char *name) {
  for (int i = 0; i < report->entries.count; i++)
    if (strcmp(report->entries.items[i].name, name) == 0)
      return &report->entries.items[i];
  VEC_PUSH(report->arena, &report->entries,
           (ReportEntry){.name = name,
                         .is_on_gpu = report->target->gpu,
                         .npu = {.machine = report->target->npu, .is_modelled = true}});
  return &report->entries.items[report->entries.count - 1];
}

static void note_launches(Report *report, const Map *symbols, MlirOperation function) {
  ReportEntry *entry = entry_named(report, function_name(function));
  FOR_EACH_OP (op, op_body(function)) {
    MlirOperation kernel = launched_function(symbols, op);
    if (kernel.ptr)
      VEC_PUSH(report->arena, &entry->kernels, describe_launch(report, op, kernel));
  }
}

static NpucError *time_stream(Arena *arena, MlirOperation function, size_t step,
                              ReportEntry *entry) {
  MlirStringRef file;
  if (!constant_bytes(arena, stream_encoding(function), op_location(function), &file))
    return error_new("its bytes are missing");
  Stream stream;
  Timing timing;
  Arena scratch = {0};
  NpucError *error = stream_parse(arena, file.data, file.length, &stream);
  if (!error)
    error = stream_time(&scratch, &stream, (TimingOptions){0}, &timing);
  if (!error) {
    NpucCounters total = public_counters(&timing.total);
    public_counters_add(&entry->npu.total, &total);
    entry->memory.npu_dram_bytes += stream.dram_bytes;
    entry->memory.npu_instruction_bytes += stream.code_bytes;
    for (int i = 0; i < stream.layer_count; i++) {
      NpuLayer layer = {public_layer(arena, &stream.layers[i], step),
                        public_counters(&timing.layers[i])};
      entry->npu.macs += layer.info.macs;
      VEC_PUSH(arena, &entry->npu.layers, layer);
    }
  }
  arena_free(&scratch);
  return error;
}

static void note_memory(Arena *arena, MlirOperation function, ReportMemory *memory) {
  for (int i = 0; i < op_argument_count(function); i++)
    *(argument_is_output(function, i) ? &memory->output_bytes : &memory->input_bytes) +=
        shaped_type_bytes(value_type(op_argument(function, i)));
  Map weights = {0};
  FOR_EACH_OP (op, op_body(function)) {
    if (op_is(op, "loop.alloc")) {
      int64_t bytes = shaped_type_bytes(value_type(op_result(op, 0)));
      memory->arena_bytes = max_i64(memory->arena_bytes, op_int(op, "offset", 0) + bytes);
      memory->arena_bytes_without_reuse += bytes;
    } else if (op_is(op, "loop.constant") && !map_get(&weights, op_attribute(op, "value").ptr)) {
      map_put(arena, &weights, op_attribute(op, "value").ptr, op.ptr);
      memory->weight_bytes += shaped_type_bytes(value_type(op_result(op, 0)));
    }
  }
}

// Layers have the names and the order of their kernels.
static void link_layers(ReportEntry *entry) {
  for (int i = 0, next = 0; i < entry->kernels.count; i++) {
    ReportKernel *kernel = &entry->kernels.items[i];
    for (int j = next; kernel->is_on_npu && kernel->layer < 0 && j < entry->npu.layers.count; j++)
      if (strcmp(entry->npu.layers.items[j].info.name, kernel->name) == 0) {
        kernel->layer = j;
        next = j + 1;
      }
  }
}

static NpucError *note_steps(Report *report, const Map *symbols, MlirOperation function) {
  ReportEntry *entry = entry_named(report, function_name(function));
  note_memory(report->arena, function, &entry->memory);
  size_t step = 0;
  FOR_EACH_OP (op, op_body(function)) {
    MlirOperation kernel = launched_function(symbols, op);
    if (!kernel.ptr)
      continue;
    if (entry->is_on_gpu && step < (size_t)entry->kernels.count) {
      note_grids(report->arena, kernel, &entry->kernels.items[step]);
    } else if (function_is_stream(kernel) && stream_encoding(kernel).ptr) {
      NpucError *error = time_stream(report->arena, kernel, step, entry);
      if (error)
        return error_wrap(error, "the stream '%s'", function_name(kernel));
    } else {
      entry->npu.host_macs += (uint64_t)op_int(op, MACS_ATTRIBUTE, 0);
      entry->npu.host_bytes += (uint64_t)operand_bytes(op);
    }
    step++;
  }
  link_layers(entry);
  return NULL;
}

// Each fact is read just before the pass that would erase it.
NpucError *report_observe(Report *report, MlirOperation module, const char *pass) {
  Map symbols = module_symbols(report->arena, module);
  OpList functions = module_functions(report->arena, module);
  report->is_complete = strcmp(pass, "loop-flatten-buffers") == 0;
  if (report->is_complete) {
    report->placement = module_placement(report->arena, module);
    report->tuned = module_tuned(report->arena, module);
  }
  NpucError *error = NULL;
  for (int i = 0; !error && i < functions.count; i++) {
    MlirOperation function = functions.items[i];
    bool is_entry = function_is_public(function) && function_is_on_buffers(function);
    if (strcmp(pass, "convert-graph-to-te") == 0)
      note_groups(report, function);
    else if (strcmp(pass, "loop-lower-stages") == 0)
      note_loops(report, function);
    else if (is_entry && strcmp(pass, "loop-inject-virtual-threads") == 0)
      note_launches(report, &symbols, function);
    else if (is_entry && report->is_complete)
      error = note_steps(report, &symbols, function);
  }
  return error;
}
