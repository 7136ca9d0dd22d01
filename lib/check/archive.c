// Only the interpreter gives the inner tensors. Were they outputs of the compiled program, nothing
// would be fused, and that would be another program than the user's.
#include "check/archive.h"

#include "driver/model_kind.h"
#include "ir/function.h"
#include "onnx/importer.h"
#include "runtime/convert.h"
#include "runtime/model.h"
#include "runtime/npz.h"
#include "support/file_kind.h"

#include <math.h>

struct TensorArchive {
  Checker *checker;
  const char *path;
  MappedFile file;
  Map arrays;        // NpzArray, by name
  Importer index;    // of the graph alone: its names, and the order of its nodes
  NameList compared; // the nodes' outputs that have an array, each after those that it depends on
};

static NpucError *index_model(TensorArchive *archive) {
  Checker *checker = archive->checker;
  if (!model_can_be_read_again(checker))
    return error_new("it reads the model twice, so name a file and not a pipe");
  MappedFile file;
  Importer *index = &archive->index;
  NpucError *error = session_map_model(&checker->session, &file);
  if (!error)
    error = model_is_onnx(checker->session.model_path, &file)
                ? model_file_unpack(checker->arena, &file, &index->model)
                : error_new("it applies to ONNX models, and this is MLIR; use --expect");
  file_unmap(&file);
  if (error)
    return error;
  index->arena = checker->arena;
  index->graph = index->model->graph;
  return index_graph(index);
}

static NpucError *list_arrays(TensorArchive *archive, NpzArrays *arrays) {
  Arena *arena = archive->checker->arena;
  NpucError *error = file_map(archive->path, &archive->file);
  if (error)
    return error;
  error = npz_is_archive(&archive->file)
              ? npz_list(arena, &archive->file, arrays)
              : error_new("it is no .npz archive; numpy.savez writes one");
  for (int i = 0; !error && i < arrays->count; i++)
    map_put_string(arena, &archive->arrays, arrays->items[i].name, &arrays->items[i]);
  return file_explain(error, &archive->file, FILE_AS_TENSOR);
}

// What nothing reads, such as the mask of a Dropout, may differ and do no harm.
static void choose_tensors(TensorArchive *archive) {
  const Importer *index = &archive->index;
  const GraphProto *graph = index->graph;
  Map is_read = {0};
  for (size_t i = 0; i < graph->n_output; i++)
    map_put_string(index->arena, &is_read, proto_string(graph->output[i]->name), archive);
  for (size_t i = 0; i < graph->n_node; i++) {
    NameList names = names_read(index->arena, graph->node[i]);
    for (int k = 0; k < names.count; k++)
      map_put_string(index->arena, &is_read, names.items[k], archive);
  }
  for (int i = 0; i < index->order.count; i++) {
    const NodeProto *node = graph->node[index->order.items[i]];
    for (size_t k = 0; k < node->n_output; k++)
      if (map_get_string(&is_read, node->output[k]) &&
          map_get_string(&archive->arrays, node->output[k]))
        VEC_PUSH(index->arena, &archive->compared, node->output[k]);
  }
}

static void warn_of_strangers(const TensorArchive *archive, NpzArrays arrays) {
  const char *first = NULL;
  int count = 0;
  for (int i = 0; i < arrays.count; i++)
    if (!find_tensor(&archive->index, arrays.items[i].name) && !count++)
      first = arrays.items[i].name;
  if (count)
    session_warn(&archive->checker->session,
                 arena_printf(archive->checker->arena,
                              "%d of the %d arrays in '%s' are left out, since no tensor is called "
                              "so; the first is '%s'",
                              count, arrays.count, archive->path, first));
}

NpucError *archive_open(Checker *checker, TensorArchive **result) {
  TensorArchive *archive = *result = ARENA_NEW(checker->arena, TensorArchive, 1);
  *archive = (TensorArchive){.checker = checker, .path = checker->request->expected_tensors};
  NpzArrays arrays = {0};
  NpucError *error = index_model(archive);
  if (!error)
    error = list_arrays(archive, &arrays);
  if (!error)
    choose_tensors(archive);
  if (!error && !archive->compared.count)
    error = error_new("no array has the name of a node's output; give numpy.savez each tensor "
                      "under the model's name for it");
  if (!error)
    warn_of_strangers(archive, arrays);
  return error_wrap(error, "--expect-tensors %s", archive->path);
}

void archive_close(TensorArchive *archive) {
  if (archive)
    file_unmap(&archive->file);
}

CommandValues archive_inputs(const TensorArchive *archive, const NpucEntry *entry) {
  Arena *arena = archive->checker->arena;
  CommandValues arguments = {0};
  for (size_t i = 0; i < entry->input_count; i++) {
    const char *name = entry->inputs[i].info.name;
    if (map_get_string(&archive->arrays, name))
      VEC_PUSH(arena, &arguments, arena_printf(arena, "%s=%s", name, archive->path));
  }
  return arguments;
}

// A tensor that the interpreter gives.
typedef struct {
  InterpTensor tensor;
  double step;
} Computed;

typedef struct {
  const char *difference; // NULL when the tensor agrees with its array, or there is none
  double steps;           // the --step-tolerance that it needs; infinite when none would do
} Comparison;

static Comparison compare_values(Checker *checker, const Tensor *actual, const Tensor *expected,
                                 double step) {
  TensorDifference strict = compare_tensors(actual, expected, tolerance_for(checker, 0));
  Comparison comparison = {.steps = steps_needed(strict, step)};
  if (!strict.wrong)
    return comparison;
  TensorDifference found = compare_tensors(actual, expected, tolerance_for(checker, step));
  if (found.wrong)
    comparison.difference = difference_text(checker->arena, found, actual, expected);
  if (found.wrong && isfinite(comparison.steps))
    comparison.difference = arena_printf(checker->arena, "%s\n  it is %s", comparison.difference,
                                         steps_text(checker->arena, found, step));
  return comparison;
}

static NpucError *compare_array(const TensorArchive *archive, const char *name, Computed computed,
                                Comparison *comparison) {
  const NpzArray *array = map_get_string(&archive->arrays, name);
  *comparison = (Comparison){0};
  if (!array)
    return NULL;
  Arena *arena = archive->checker->arena;
  Tensor actual = tensor_view(computed.tensor), stored = {0}, converted = {0}, *expected = &stored;
  NpucError *error = npz_read(array, &stored);
  if (!error)
    tensor_normalise_bools(&stored);
  if (!error && stored.type != actual.type && type_converts(stored.type, actual.type))
    error = tensor_convert(&stored, actual.type, expected = &converted);
  if (!error && (expected->type != actual.type || expected->rank != actual.rank)) {
    comparison->steps = INFINITY;
    comparison->difference =
        arena_printf(arena, "it is %s instead of %s",
                     typed_shape_text(arena, actual.type, actual.shape, actual.rank),
                     typed_shape_text(arena, stored.type, stored.shape, stored.rank));
  } else if (!error) {
    *comparison = compare_values(archive->checker, &actual, expected, computed.step);
  }
  tensor_free(&converted);
  tensor_free(&stored);
  return error_wrap(error, "the array '%s' of '%s'", name, archive->path);
}

static NpucError *compare_inputs(const TensorArchive *archive, const Subject *subject,
                                 bool *agrees) {
  NpucError *error = NULL;
  for (int i = 0; !error && i < subject->inputs.count; i++) {
    const char *name = subject->input_names.items[i];
    Comparison comparison;
    error =
        compare_array(archive, name, (Computed){.tensor = subject->inputs.items[i]}, &comparison);
    const char *difference = comparison.difference;
    if (difference)
      text_printf(archive->checker->report, "input '%s' differs from the archive's: %s\n", name,
                  difference);
    *agrees &= !difference;
  }
  return error;
}

static const NodeProto *producer_of(const TensorArchive *archive, const char *output) {
  return archive->index.graph->node[find_tensor(&archive->index, output)->producer];
}

// An input of the output's node that is computed and not in the archive, or NULL.
static const char *uncompared_input(const TensorArchive *archive, const char *output) {
  const Importer *index = &archive->index;
  NameList inputs = names_read(index->arena, producer_of(archive, output));
  for (int i = 0; i < inputs.count; i++)
    if (find_tensor(index, inputs.items[i])->producer != NO_NODE &&
        !map_get_string(&archive->arrays, inputs.items[i]))
      return inputs.items[i];
  return NULL;
}

static void report_node(const TensorArchive *archive, const char *output, const char *difference) {
  Text *report = archive->checker->report;
  const NodeProto *node = producer_of(archive, output);
  text_printf(report, "first node that differs: '%s' (%s), in its output '%s'\n  %s\n",
              node_label(archive->index.arena, node), proto_string(node->op_type), output,
              difference);
  const char *input = uncompared_input(archive, output);
  if (input)
    text_printf(report, "  or one before it: the archive lacks its input '%s'\n", input);
}

// `reader` has the model with each compared tensor as an output. Gives those by name.
static NpucError *interpret_tensors(Checker *reader, Subject subject, Map *values) {
  subject.module = mlirModuleGetOperation(reader->session.module);
  MlirOperation entry = subject_entry(reader, &subject);
  subject.output_types = reference_output_types(reader->arena, entry);
  // A type belongs to its context.
  TypeList types = reference_input_types(reader->arena, entry);
  TensorList given = subject.inputs, outputs;
  subject.inputs = (TensorList){0};
  for (int i = 0; i < given.count; i++)
    VEC_PUSH(reader->arena, &subject.inputs,
             (InterpTensor){.type = types.items[i], .data = given.items[i].data});
  const char *problem = interpret(reader, subject.module, &subject, &outputs);
  if (problem)
    return error_new(INTERPRETER_STOPPED "%s", problem);
  StepSizes steps = reference_steps(reader, subject.entry);
  // The importer puts hidden results last.
  for (int i = 0; i < outputs.count; i++)
    map_put_string(reader->arena, values,
                   attribute_text(function_attribute(entry, "res_attrs", i, NAME_ATTRIBUTE)),
                   arena_copy(reader->arena, &(Computed){outputs.items[i], step_at(steps, i)}, 1,
                              sizeof(Computed)));
  return NULL;
}

// What the tensors so far say of rounding as the cause of their differences.
typedef struct {
  bool has_begun, is_ruled_out;
  double steps;         // that those with steps need
  const char *stepless; // the first that differs and has none
} RoundingEvidence;

static void weigh(const TensorArchive *archive, const char *name, Computed computed, double steps,
                  RoundingEvidence *evidence) {
  if (steps == 0)
    return;
  // From inputs that agree, rounding makes one step in an integer and nothing else.
  bool is_one_step = steps == 1 && !mlirTypeIsAFloat(element_of(computed.tensor.type));
  if (!evidence->has_begun)
    evidence->is_ruled_out =
        computed.step == 0 || (!is_one_step && !uncompared_input(archive, name));
  evidence->has_begun = true;
  if (computed.step > 0)
    evidence->steps = fmax(evidence->steps, steps);
  else if (!evidence->stepless)
    evidence->stepless = name;
}

static void report_rounding(Checker *checker, RoundingEvidence evidence) {
  if (evidence.is_ruled_out || evidence.steps > MOST_ROUNDING_STEPS)
    return;
  text_printf(checker->report, "this may be " QUANTIZED_ROUNDING "\n");
  if (evidence.steps > (double)checker->request->step_tolerance)
    text_printf(checker->report, "  --step-tolerance %.0f allows that%s\n", evidence.steps,
                evidence.stepless ? " where there are steps to count" : "");
  if (evidence.stepless)
    text_printf(checker->report, "  '%s' differs and has no steps to count\n", evidence.stepless);
}

static NpucError *compare_nodes(const TensorArchive *archive, const Map *values, bool *agrees) {
  int wrong = 0, count = archive->compared.count;
  RoundingEvidence evidence = {0};
  for (int i = 0; i < count; i++) {
    const char *name = archive->compared.items[i];
    const Computed *value = map_get_string(values, name);
    Comparison comparison;
    NpucError *error = compare_array(archive, name, *value, &comparison);
    if (error)
      return error;
    if (comparison.difference && !wrong++)
      report_node(archive, name, comparison.difference);
    weigh(archive, name, *value, comparison.steps, &evidence);
  }
  text_printf(archive->checker->report, "%d of %d tensors differ from the archive's\n", wrong,
              count);
  if (wrong)
    report_rounding(archive->checker, evidence);
  *agrees &= !wrong;
  return NULL;
}

NpucError *archive_compare(const TensorArchive *archive, const Subject *subject, bool *agrees) {
  bool inputs_agree = true;
  NpucError *error = compare_inputs(archive, subject, &inputs_agree);
  *agrees &= inputs_agree;
  if (error || !inputs_agree)
    return error;
  // Its warnings have been given.
  CheckRequest quiet = *archive->checker->request;
  quiet.warn = NULL;
  NpucCompileOptions *options = flags_to_options(quiet.flags, false);
  for (int i = 0; i < archive->compared.count; i++)
    npuc_compile_options_add_output(options, archive->compared.items[i]);
  Checker reader = {.request = &quiet, .arena = archive->checker->arena};
  Map values = {0};
  error = read_reference(&reader, options);
  if (!error)
    error = interpret_tensors(&reader, *subject, &values);
  if (!error)
    error = compare_nodes(archive, &values, agrees);
  release_results(&reader, 0);
  session_close(&reader.session);
  npuc_compile_options_free(options);
  return error;
}
