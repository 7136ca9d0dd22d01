#include "dialects/loop/requests.h"

#include <inttypes.h>

enum { NUMBERS_OF_ALIGNMENT = 3, PARTS_OF_PREFETCH = 4 };

bool alloc_is_double_buffered(MlirOperation alloc) {
  MlirAttribute mark = op_attribute(alloc, "double_buffered");
  return mark.ptr && mlirBoolAttrGetValue(mark);
}

void alloc_set_double_buffered(MlirOperation alloc, bool is_double_buffered) {
  op_set_attribute(alloc, "double_buffered",
                   is_double_buffered ? mlirBoolAttrGet(op_context(alloc), true) : NO_ATTRIBUTE);
}

AlignmentList alloc_alignments(Arena *arena, MlirOperation alloc) {
  IntList numbers = attribute_ints(arena, op_attribute(alloc, "aligned"));
  AlignmentList alignments = {0};
  for (int i = 0; i + NUMBERS_OF_ALIGNMENT <= numbers.count; i += NUMBERS_OF_ALIGNMENT)
    VEC_PUSH(arena, &alignments,
             (Alignment){numbers.items[i], numbers.items[i + 1], numbers.items[i + 2]});
  return alignments;
}

static MlirAttribute alignments_attribute(MlirContext context, Arena *arena, AlignmentList list) {
  IntList numbers = {0};
  for (int i = 0; i < list.count; i++) {
    VEC_PUSH(arena, &numbers, list.items[i].dimension);
    VEC_PUSH(arena, &numbers, list.items[i].factor);
    VEC_PUSH(arena, &numbers, list.items[i].offset);
  }
  return list.count ? ints_attribute(context, numbers.items, numbers.count) : NO_ATTRIBUTE;
}

void alloc_set_alignments(Arena *arena, MlirOperation alloc, AlignmentList alignments) {
  op_set_attribute(alloc, "aligned", alignments_attribute(op_context(alloc), arena, alignments));
}

bool alloc_has_requests(MlirOperation alloc) {
  return op_attribute(alloc, "aligned").ptr || alloc_is_double_buffered(alloc);
}

const char *alignment_problem(Arena *arena, Alignment alignment, int rank) {
  if (alignment.dimension < 0 || alignment.dimension >= rank - 1)
    return arena_printf(arena,
                        "dimension %" PRId64 " has no stride to pad; the buffer has %d, and the "
                        "stride of the last is always 1",
                        alignment.dimension, rank);
  if (alignment.factor < 1 || alignment.factor > LARGEST_ALIGNMENT_FACTOR)
    return arena_printf(arena, "the factor %" PRId64 " must lie between 1 and %d", alignment.factor,
                        LARGEST_ALIGNMENT_FACTOR);
  if (alignment.offset < 0 || alignment.offset >= alignment.factor)
    return arena_printf(arena, "the offset %" PRId64 " is no remainder of the factor %" PRId64,
                        alignment.offset, alignment.factor);
  return NULL;
}

PrefetchList loop_prefetches(Arena *arena, MlirOperation loop) {
  MlirAttribute all = op_attribute(loop, "prefetch");
  PrefetchList prefetches = {0};
  for (intptr_t i = 0; all.ptr && i < mlirArrayAttrGetNumElements(all); i++) {
    MlirAttribute parts = mlirArrayAttrGetElement(all, i);
    bool has_burst = mlirArrayAttrGetNumElements(parts) == PARTS_OF_PREFETCH;
    VEC_PUSH(
        arena, &prefetches,
        (Prefetch){attribute_text(mlirArrayAttrGetElement(parts, 0)),
                   mlirIntegerAttrGetValueInt(mlirArrayAttrGetElement(parts, 1)),
                   mlirIntegerAttrGetValueInt(mlirArrayAttrGetElement(parts, 2)),
                   has_burst ? mlirIntegerAttrGetValueInt(mlirArrayAttrGetElement(parts, 3)) : 0});
  }
  return prefetches;
}

static MlirAttribute prefetches_attribute(MlirContext context, Arena *arena, PrefetchList list) {
  MlirAttribute *all = ARENA_NEW(arena, MlirAttribute, list.count);
  for (int i = 0; i < list.count; i++) {
    MlirAttribute parts[PARTS_OF_PREFETCH] = {string_attribute(context, list.items[i].stage),
                                              int_attribute(context, list.items[i].input),
                                              int_attribute(context, list.items[i].distance),
                                              int_attribute(context, list.items[i].burst)};
    all[i] = mlirArrayAttrGet(context, PARTS_OF_PREFETCH - !list.items[i].burst, parts);
  }
  return list.count ? mlirArrayAttrGet(context, list.count, all) : NO_ATTRIBUTE;
}

void loop_set_prefetches(Arena *arena, MlirOperation loop, PrefetchList prefetches) {
  op_set_attribute(loop, "prefetch", prefetches_attribute(op_context(loop), arena, prefetches));
}

static void parse_first_numbers(Parser *parser, int64_t *numbers, int count) {
  for (int i = 0; i < count; i++) {
    parse_expect(parser, i ? "," : "[");
    numbers[i] = parse_int(parser);
  }
}

void parse_alloc_requests(Parser *parser) {
  AlignmentList alignments = {0};
  while (parse_accept(parser, "aligned")) {
    int64_t numbers[NUMBERS_OF_ALIGNMENT];
    parse_first_numbers(parser, numbers, COUNT_OF(numbers));
    parse_expect(parser, "]");
    VEC_PUSH(parser->arena, &alignments, (Alignment){numbers[0], numbers[1], numbers[2]});
  }
  parser_add_attribute(parser, "aligned",
                       alignments_attribute(parser->context, parser->arena, alignments));
  if (parse_accept(parser, "double_buffered"))
    parser_add_attribute(parser, "double_buffered", mlirBoolAttrGet(parser->context, true));
}

void print_alloc_requests(Printer *printer, MlirOperation alloc) {
  AlignmentList alignments = alloc_alignments(printer->arena, alloc);
  for (int i = 0; i < alignments.count; i++)
    print_text(printer, " aligned [%" PRId64 ", %" PRId64 ", %" PRId64 "]",
               alignments.items[i].dimension, alignments.items[i].factor,
               alignments.items[i].offset);
  if (alloc_is_double_buffered(alloc))
    print_text(printer, " double_buffered");
}

bool verify_alloc_requests(MlirOperation alloc, Arena *arena) {
  if (attribute_ints(arena, op_attribute(alloc, "aligned")).count % NUMBERS_OF_ALIGNMENT)
    return op_error(alloc, "'aligned' needs a dimension, a factor and an offset for each stride");
  AlignmentList alignments = alloc_alignments(arena, alloc);
  for (int i = 0; i < alignments.count; i++) {
    const char *problem =
        alignment_problem(arena, alignments.items[i], value_shape(op_result(alloc, 0)).rank);
    if (problem)
      return op_error(alloc, "cannot be aligned: %s", problem);
    for (int k = 0; k < i; k++)
      if (alignments.items[k].dimension == alignments.items[i].dimension)
        return op_error(alloc, "aligns dimension %" PRId64 " twice", alignments.items[i].dimension);
  }
  return true;
}

void parse_loop_requests(Parser *parser) {
  PrefetchList prefetches = {0};
  while (parse_accept(parser, "prefetch")) {
    MlirAttribute stage = parse_string(parser, "a stage's name, in quotes");
    int64_t numbers[2];
    parse_first_numbers(parser, numbers, COUNT_OF(numbers));
    int64_t burst = parse_accept(parser, ",") ? parse_int(parser) : 0;
    parse_expect(parser, "]");
    if (!parser->failed)
      VEC_PUSH(parser->arena, &prefetches,
               (Prefetch){attribute_text(stage), numbers[0], numbers[1], burst});
  }
  parser_add_attribute(parser, "prefetch",
                       prefetches_attribute(parser->context, parser->arena, prefetches));
}

void print_loop_requests(Printer *printer, MlirOperation loop) {
  PrefetchList prefetches = loop_prefetches(printer->arena, loop);
  for (int i = 0; i < prefetches.count; i++) {
    print_text(printer, " prefetch ");
    print_attribute(printer, string_attribute(op_context(loop), prefetches.items[i].stage));
    print_text(printer, " [%" PRId64 ", %" PRId64, prefetches.items[i].input,
               prefetches.items[i].distance);
    if (prefetches.items[i].burst)
      print_text(printer, ", %" PRId64, prefetches.items[i].burst);
    print_text(printer, "]");
  }
}

static bool is_prefetch(MlirAttribute parts) {
  intptr_t count = mlirAttributeIsAArray(parts) ? mlirArrayAttrGetNumElements(parts) : 0;
  if (count < PARTS_OF_PREFETCH - 1 || count > PARTS_OF_PREFETCH ||
      !mlirAttributeIsAString(mlirArrayAttrGetElement(parts, 0)))
    return false;
  MlirType word = mlirIntegerTypeGet(mlirAttributeGetContext(parts), 64);
  for (int i = 1; i < count; i++) {
    MlirAttribute number = mlirArrayAttrGetElement(parts, i);
    if (!mlirAttributeIsAInteger(number) || !mlirTypeEqual(mlirAttributeGetType(number), word))
      return false;
  }
  return true;
}

bool verify_loop_requests(MlirOperation loop) {
  MlirAttribute all = op_attribute(loop, "prefetch");
  bool valid = !all.ptr || mlirAttributeIsAArray(all);
  for (intptr_t i = 0; valid && all.ptr && i < mlirArrayAttrGetNumElements(all); i++)
    valid = is_prefetch(mlirArrayAttrGetElement(all, i));
  return valid ||
         op_error(loop, "each 'prefetch' must be a stage's name and two or three integers");
}
