#include "report/collect.h"

#include "dialects/loop/loop.h"
#include "dialects/npu/npu.h"
#include "ir/constant.h"
#include "ir/function.h"
#include "ir/hidden_results.h"
#include "support/integer.h"

#include <string.h>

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
      VEC_PUSH(arena, &kernel->tiles,
               (ReportTile){name ? name : "", memory, report_type_text(arena, type),
                            shaped_type_bytes(type)});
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

static ReportKernel describe_launch(Report *report, MlirOperation launch, MlirOperation function,
                                    int number) {
  Arena *arena = report->arena;
  const ReportLoops *loops = map_get_string(&report->loops, function_name(function));
  ReportGroup *group = report_take_group(report, launch);
  if (group)
    group->kernel = number;
  ReportKernel kernel = {.name = function_name(function),
                         .nodes = location_names(arena, op_location(launch)),
                         .is_on_npu = op_is_on_npu(function) || function_is_stream(function),
                         .is_on_gpu = report->target->gpu,
                         .is_stream = function_is_stream(function),
                         .flops = op_int(function, FLOPS_ATTRIBUTE, 0),
                         .macs = op_int(launch, MACS_ATTRIBUTE, 0),
                         .bytes = operand_bytes(launch),
                         .group = group ? *group : (ReportGroup){0},
                         .loops = loops ? *loops : (ReportLoops){0},
                         .layer = -1};
  if (kernel.is_on_npu)
    note_tiles(arena, function, &kernel);
  return kernel;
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

static void note_graph(Report *report, MlirOperation function) {
  ReportNodes graph = report_note_graph(report, function);
  map_put_string(report->arena, &report->graphs, function_name(function),
                 arena_copy(report->arena, &graph, 1, sizeof graph));
}

static void note_launches(Report *report, const Map *symbols, MlirOperation function) {
  ReportEntry *entry = entry_named(report, function_name(function));
  const ReportNodes *graph = map_get_string(&report->graphs, entry->name);
  if (graph)
    entry->graph = *graph;
  FOR_EACH_OP (op, op_body(function)) {
    MlirOperation kernel = launched_function(symbols, op);
    int number = entry->kernels.count;
    if (kernel.ptr)
      VEC_PUSH(report->arena, &entry->kernels, describe_launch(report, op, kernel, number));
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
    if (!result_is_hidden(function_dictionary(function, "arg_attrs", i)))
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
  report_note_arena(report->arena, symbols, function, entry);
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
      note_graph(report, function);
    else if (strcmp(pass, "loop-lower-stages") == 0)
      note_loops(report, function);
    else if (is_entry && strcmp(pass, "loop-inject-virtual-threads") == 0)
      note_launches(report, &symbols, function);
    else if (is_entry && strcmp(pass, "npu-encode") == 0)
      report_note_stream_arenas(report->arena, &symbols, function,
                                entry_named(report, function_name(function)));
    else if (is_entry && report->is_complete)
      error = note_steps(report, &symbols, function);
  }
  return error;
}
