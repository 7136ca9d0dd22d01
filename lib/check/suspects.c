// Says why the expected files may differ from a program that the interpreter agrees with.
#include "check/checker.h"

#include <math.h>

static void report_quantization(Checker *checker, const NpucEntry *entry, const Subject *subject,
                                TensorList outputs, TensorList expected) {
  Text distances = {.arena = checker->arena};
  double enough = 0;
  bool all_have_steps = true;
  for (int i = 0; i < outputs.count; i++) {
    if (!expected.items[i].data)
      continue;
    Tensor actual = tensor_view(outputs.items[i]), wanted = tensor_view(expected.items[i]);
    double step = step_at(subject->steps, i);
    if (!compare_tensors(&actual, &wanted, tolerance_for(checker, step)).wrong)
      continue;
    TensorDifference difference = compare_tensors(&actual, &wanted, tolerance_for(checker, 0));
    double needed = steps_needed(difference, step);
    const char *distance = "has no steps to count";
    if (step > 0)
      distance = isinf(needed) ? "is no number of steps away"
                               : arena_printf(checker->arena, "is %s",
                                              steps_text(checker->arena, difference, step));
    text_printf(&distances, "    output '%s' %s\n", npuc_entry_output(entry, (size_t)i)->name,
                distance);
    all_have_steps &= step > 0;
    enough = step > 0 ? fmax(enough, needed) : enough;
  }
  bool are_few = enough <= MOST_ROUNDING_STEPS;
  text_printf(checker->report, "  %s\n%s",
              are_few ? QUANTIZED_ROUNDING : "hardly rounding, which makes only a few steps:",
              text_string(&distances));
  if (are_few && all_have_steps)
    text_printf(checker->report, "    --step-tolerance %.0f allows that\n", enough);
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
