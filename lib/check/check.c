// A whole check: compile, feed, run, compare.
#include "check/checker.h"

#include "check/archive.h"
#include "check/reproducer_directory.h"
#include "ir/types.h"
#include "passes/graph/precision.h"
#include "runtime/model.h"
#include "support/printable.h"
#include "support/signals.h"

static MlirType type_of_port(MlirContext context, const NpucTensorInfo *info) {
  Shape shape = {.rank = (int)info->rank};
  for (size_t i = 0; i < info->rank; i++)
    shape.dims[i] = info->shape[i];
  return tensor_type(shape, element_from_code(context, info->type));
}

static Subject subject_of(Checker *checker, const Feed *feed) {
  MlirContext context = checker->session.context;
  const NpucEntry *entry = feed->entry;
  Subject subject = {.module = mlirModuleGetOperation(checker->session.module),
                     .entry = entry->name};
  for (size_t i = 0; i < entry->input_count; i++) {
    const Port *port = &entry->inputs[i];
    const void *data = feed->inputs[i].data ? feed->inputs[i].data : port->default_value;
    VEC_PUSH(checker->arena, &subject.inputs,
             (InterpTensor){.type = type_of_port(context, &port->info), .data = data});
    VEC_PUSH(checker->arena, &subject.input_names, port->info.name);
  }
  StepSizes steps = reference_steps(checker, entry->name);
  for (size_t i = 0; i < entry->output_count; i++) {
    const NpucTensorInfo *info = &entry->outputs[i].info;
    VEC_PUSH(checker->arena, &subject.output_types, type_of_port(context, info));
    // Below the graph level, only the signature says that an output is quantised.
    VEC_PUSH(checker->arena, &subject.steps, info->scale != 0 ? 1 : step_at(steps, (int)i));
  }
  return subject;
}

static void flush_warnings(const Checker *checker, Feed *feed) {
  for (int i = 0; checker->request->warn && i < feed->store.warnings.count; i++)
    checker->request->warn(feed->store.warnings.items[i], NULL);
  feed->store.warnings.count = 0;
}

static NpucError *read_expected(Checker *checker, Feed *feed, TensorList *expected) {
  CommandValues paths = checker->request->expected;
  size_t count = paths.count ? feed->entry->output_count : 0;
  Tensor *tensors = ARENA_NEW(checker->arena, Tensor, count);
  NpucError *error = count ? feed_read_expected(feed, paths.items, paths.count, tensors) : NULL;
  for (size_t i = 0; !error && i < count; i++) {
    NpucTensorInfo info = {
        .type = tensors[i].type, .rank = tensors[i].rank, .shape = tensors[i].shape};
    InterpTensor tensor = {.data = tensors[i].data};
    if (tensor.data)
      tensor.type = type_of_port(checker->session.context, &info);
    VEC_PUSH(checker->arena, expected, tensor);
  }
  flush_warnings(checker, feed);
  return error;
}

static bool rounds_to_bf16(const Checker *checker) {
  return module_wants_bf16(mlirModuleGetOperation(checker->session.module));
}

// For an output that differs, which it may do only because the user's tolerance is strict.
static void report_rounding(Checker *checker, const Tensor *actual, const Tensor *wanted,
                            Tolerance tolerance) {
  double usual = default_tolerance(wanted->type);
  if (usual > 0 && rounds_to_bf16(checker))
    usual = default_tolerance(NPUC_BFLOAT16);
  tolerance.relative = usual;
  if (!compare_tensors(actual, wanted, tolerance).wrong)
    text_printf(
        checker->report,
        "  this may be rounding rather than a fault: the default tolerance of %g allows it\n",
        usual);
}

static bool report_outputs(Checker *checker, const NpucEntry *entry, StepSizes steps,
                           TensorList outputs, TensorList expected, const char *source) {
  bool agrees = true;
  for (int i = 0; i < outputs.count && i < expected.count; i++) {
    if (!expected.items[i].data) {
      text_printf(checker->report, "output '%s' is not compared with a file: --expect gives none\n",
                  entry->outputs[i].info.name);
      continue;
    }
    Tolerance tolerance = tolerance_for(checker, step_at(steps, i));
    Tensor actual = tensor_view(outputs.items[i]), wanted = tensor_view(expected.items[i]);
    TensorDifference difference = compare_tensors(&actual, &wanted, tolerance);
    text_printf(checker->report, "output '%s' %s %s: %s\n", entry->outputs[i].info.name,
                difference.wrong ? "differs from" : "agrees with", source,
                difference_text(checker->arena, difference, &actual, &wanted));
    if (rounds_to_bf16(checker) && difference.largest_magnitude > 0)
      text_printf(checker->report, "  the error is %.2Lg of the largest magnitude\n",
                  difference.largest_error / difference.largest_magnitude);
    if (difference.wrong)
      report_rounding(checker, &actual, &wanted, tolerance);
    agrees &= !difference.wrong;
  }
  return agrees;
}

static bool has_every_output(TensorList expected) {
  for (int i = 0; i < expected.count; i++)
    if (!expected.items[i].data)
      return false;
  return expected.count > 0;
}

// `is_faithful`: the compiled program is not to blame for a difference.
static NpucError *check_outputs(Checker *checker, const char *artifact, Feed *feed,
                                Subject *subject, bool *agrees, bool *is_faithful) {
  TensorList from_files = {0}, outputs = {0};
  const char *crash = NULL;
  NpucError *error = read_expected(checker, feed, &from_files);
  if (!error)
    error = run_apart(checker, artifact, subject, &outputs, &crash);
  if (error)
    return error;
  if (from_files.count && feed->seeded.count)
    text_printf(checker->report, "seeded, for lack of --input: %s\n",
                tensor_names_text(checker->arena, feed->seeded));
  if (crash)
    text_printf(checker->report, "the compiled program crashed: it ended with %s\n", crash);
  bool files_agree = !crash && report_outputs(checker, feed->entry, subject->steps, outputs,
                                              from_files, "the expected file");
  *is_faithful = *agrees = files_agree && has_every_output(from_files);
  if (*agrees)
    return NULL;
  const char *problem = interpret(checker, subject->module, subject, &subject->expected);
  if (problem)
    return error_new(INTERPRETER_STOPPED "%s", problem);
  if (crash || !report_outputs(checker, feed->entry, subject->steps, outputs, subject->expected,
                               "the interpreter"))
    return locate_fault(checker, subject);
  if (!files_agree && !checker->request->expected_tensors)
    report_suspects(checker, feed, subject, outputs, from_files);
  *is_faithful = true;
  *agrees = files_agree;
  return NULL;
}

static NpucError *check_feed(Checker *checker, const char *artifact, Feed *feed,
                             const TensorArchive *archive, bool *agrees) {
  if (archive && feed->seeded.count)
    return error_new("--expect-tensors %s: missing input %s, and seeded values would not be those "
                     "that the archive was made from; give each input with --input, or else save "
                     "them all in the archive",
                     checker->request->expected_tensors,
                     tensor_names_text(checker->arena, feed->seeded));
  Subject subject = subject_of(checker, feed);
  bool is_faithful = false;
  NpucError *error = check_outputs(checker, artifact, feed, &subject, agrees, &is_faithful);
  return error || !archive || !is_faithful ? error : archive_compare(archive, &subject, agrees);
}

static NpucError *check_entries(Checker *checker, const char *artifact, const NpucModel *model,
                                const TensorArchive *archive, bool *agrees) {
  const CheckRequest *request = checker->request;
  CommandValues inputs =
      archive && !request->inputs.count ? archive_inputs(archive, model->entries) : request->inputs;
  bool checks_all = !request->entry_name && !inputs.count && !request->expected.count && !archive;
  size_t count = checks_all ? model->entry_count : 1;
  NpucError *error = NULL;
  *agrees = true;
  for (size_t i = 0; !error && *agrees && i < count; i++) {
    FeedRequest wanted = {inputs.items, inputs.count,
                          checks_all ? model->entries[i].name : request->entry_name, true};
    Feed feed;
    error = feed_create(model, &wanted, &feed);
    flush_warnings(checker, &feed);
    if (!error && model->entry_count > 1)
      text_printf(checker->report, "entry point '%s':\n", feed.entry->name);
    if (!error)
      error = check_feed(checker, artifact, &feed, archive, agrees);
    release_results(checker, 0);
    feed_free(&feed);
  }
  return error;
}

// From the user's file, as npu-compile would, unless that cannot be read again.
static NpucError *compile_model(Checker *checker, const NpucCompileOptions *options,
                                const char *artifact, const char *signature) {
  const char *path = checker->request->model_path;
  NpucError *error = NULL;
  if (!model_can_be_read_again(checker)) {
    path = arena_printf(checker->arena, "%s/model.mlir", checker->directory);
    options = checker->for_parts;
    error = module_write(mlirModuleGetOperation(checker->session.module), path);
  }
  if (!error)
    error = compile_apart(compiler_of(checker), path, artifact, options);
  if (error || !checker->is_portable)
    return error;
  // C has no manifest, so an artifact for this machine gives the signature and the defaults.
  NpucCompileOptions for_host = *options;
  for_host.target = "host";
  for_host.settings = (OptionValues){0};
  for_host.tuning = NULL;
  return compile_apart(npuc_compile, path, signature, &for_host);
}

static NpucError *compile_and_check(Checker *checker, const NpucCompileOptions *options,
                                    bool *agrees) {
  const char *artifact = arena_printf(checker->arena, "%s/model.so", checker->directory);
  const char *signature = checker->is_portable
                              ? arena_printf(checker->arena, "%s/signature.so", checker->directory)
                              : artifact;
  NpucModel *model = NULL;
  TensorArchive *archive = NULL;
  NpucError *error = checker->request->expected_tensors ? archive_open(checker, &archive) : NULL;
  if (!error)
    error = compile_model(checker, options, artifact, signature);
  if (!error)
    error = checker->remote ? model_inspect(signature, &model) : npuc_model_load(signature, &model);
  if (!error && checker->request->device && !model->gpu)
    error = error_new("--device is for a model that is compiled for a GPU; give --target too");
  if (!error)
    error = check_entries(checker, artifact, model, archive, agrees);
  archive_close(archive);
  npuc_model_unload(model);
  return error;
}

static void allow_for_bf16(Checker *checker) {
  CheckRequest *request = arena_copy(checker->arena, checker->request, 1, sizeof *request);
  if (request->tolerance.relative < 0)
    request->tolerance.relative = default_tolerance(NPUC_BFLOAT16);
  checker->request = request;
  text_printf(checker->report,
              "the program rounds operands to bf16 and the interpreter does not; the tolerance is "
              "%g of an output's largest magnitude\n",
              request->tolerance.relative);
}

NpucError *check_model(const CheckRequest *request, Text *report, bool *agrees) {
  *agrees = false;
  Text findings = {.arena = report->arena};
  Checker checker = {.request = request, .arena = report->arena, .report = &findings};
  NpucError *error = reproducer_directory_check(checker.arena, request);
  if (!error)
    error = scratch_directory_create(checker.arena, "npu-check", &checker.directory);
  if (error)
    return error;
  NpucCompileOptions *options = flags_to_options(request->flags, false);
  checker.for_parts = flags_to_options(request->flags, true);
  error = read_reference(&checker, options);
  if (!error && checker.is_portable && request->remote)
    error = error_new("portable C is built and run on this machine; leave out --remote, or give "
                      "the other machine's --target");
  if (!error && rounds_to_bf16(&checker))
    allow_for_bf16(&checker);
  if (!error && request->remote)
    error = rpc_connect(request->remote, NULL, &checker.remote);
  if (!error)
    error = compile_and_check(&checker, options, agrees);
  text_printf(report, "%s", printable_lines(checker.arena, text_string(&findings)));
  rpc_close(checker.remote);
  session_close(&checker.session);
  npuc_compile_options_free(checker.for_parts);
  npuc_compile_options_free(options);
  scratch_directory_remove(checker.directory);
  return error;
}
