// Says why the expected files may differ from a program that the interpreter agrees with.
#include "check/checker.h"

#include "passes/graph/constant_set.h"
#include "passes/graph/quantized/numbers.h"

#include <math.h>

// A tolerance of more steps than this would hide a fault, so none is proposed.
enum { MOST_ROUNDING_STEPS = 16 };

// The distance between two values that the output can take, or 0 if that is not known.
static double output_step(Checker *checker, const Subject *subject, const NpucTensorInfo *info,
                          int index) {
  if (info->scale != 0)
    return 1;
  MlirOperation entry = subject_entry(checker, subject), end = op_terminator(entry);
  MlirOperation last =
      index < op_operand_count(end) ? value_definition(op_operand(end, index)) : NO_OP;
  if (!op_is(last, "graph.dequantize"))
    return 0;
  ConstantSet constants = constant_set_of(checker->arena, entry);
  if (!constant_set_has(&constants, op_operand(last, 1)))
    return 0;
  Numbers scale = numbers_of(checker->arena, op_operand(last, 1));
  return numbers_are_scalar(scale) && isfinite(*scale.values) ? fabs(*scale.values) : 0;
}

static void report_quantization(Checker *checker, const NpucEntry *entry, const Subject *subject,
                                TensorList outputs, TensorList expected) {
  Text distances = {.arena = checker->arena};
  double enough = 0;
  bool are_few_steps = true;
  for (int i = 0; i < outputs.count; i++) {
    Tensor actual = tensor_view(outputs.items[i]), wanted = tensor_view(expected.items[i]);
    TensorDifference difference = compare_tensors(&actual, &wanted, checker->request->tolerance);
    if (!difference.wrong)
      continue;
    const NpucTensorInfo *info = npuc_entry_output(entry, (size_t)i);
    double step = output_step(checker, subject, info, i);
    double steps = step > 0 ? round((double)difference.largest_error / step) : 0;
    bool is_known = steps >= 1 && isfinite(steps);
    if (is_known)
      text_printf(&distances, "    output '%s' is up to %.0f step%s of %.3g away\n", info->name,
                  steps, steps > 1 ? "s" : "", step);
    are_few_steps &= is_known && steps <= MOST_ROUNDING_STEPS;
    // Half a step more covers the rounding of floats.
    enough = fmax(enough, info->scale != 0 ? steps : (steps + 0.5) * step);
  }
  text_printf(checker->report, "  " QUANTIZED_ROUNDING "\n%s", text_string(&distances));
  if (are_few_steps)
    text_printf(checker->report, "    --absolute-tolerance %.3g allows that\n", enough);
}

void report_suspects(Checker *checker, const Feed *feed, const Subject *subject, TensorList outputs,
                     TensorList expected) {
  Text *report = checker->report;
  text_printf(report, "the interpreter agrees with the compiled program, so the suspects are:\n");
  if (feed->seeded.count)
    text_printf(report,
                "  the seeded values of %s: give --input what the expected files were made from\n",
                tensor_names_text(checker->arena, feed->seeded));
  else if (checker->quantizes)
    report_quantization(checker, feed->entry, subject, outputs, expected);
  text_printf(report, "  the expected files, the inputs that they were made from, and the "
                      "importer: --expect-tensors finds an ONNX model's first node that differs\n");
}
