// From a mnemonic to its row in the tables of forms.
#include "machine.h"

#include <stdio.h>
#include <string.h>

static bool is(const char *part, size_t length, const char *word) {
  return *part == *word && strlen(word) == length && memcmp(part, word, length) == 0;
}

bool type_named(const char *name, size_t length, Type *type) {
  static const struct {
    const char *name;
    Type type;
  } rows[] = {{"b8", {BITS, 8, false}},           {"b16", {BITS, 16, false}},
              {"b32", {BITS, 32, false}},         {"b64", {BITS, 64, false}},
              {"u8", {UNSIGNED, 8, false}},       {"u16", {UNSIGNED, 16, false}},
              {"u32", {UNSIGNED, 32, false}},     {"u64", {UNSIGNED, 64, false}},
              {"s8", {SIGNED, 8, false}},         {"s16", {SIGNED, 16, false}},
              {"s32", {SIGNED, 32, false}},       {"s64", {SIGNED, 64, false}},
              {"f16", {FLOAT, 16, false}},        {"f16x2", {FLOAT, 16, true}},
              {"f32", {FLOAT, 32, false}},        {"f64", {FLOAT, 64, false}},
              {"bf16", {BRAIN_FLOAT, 16, false}}, {"bf16x2", {BRAIN_FLOAT, 16, true}},
              {"pred", {PREDICATE, 1, false}}};
  for (int i = 0; i < COUNT_OF(rows); i++)
    if (is(name, length, rows[i].name)) {
      *type = rows[i].type;
      return true;
    }
  return false;
}

// False for a part that belongs to the form's name. Rounding to nearest is the only one there is.
static bool take_part(const char *part, size_t length, Instruction *in) {
  static const char *const hints[] = {"rn", "uni", "nc", "volatile"};
  static const char *const spaces[] = {
      [GLOBAL] = "global", [SHARED] = "shared", [LOCAL] = "local", [PARAMETER] = "param"};
  Type type;
  if (type_named(part, length, &type)) {
    if (!in->source.bits)
      *(in->type.bits ? &in->source : &in->type) = type;
    return true;
  }
  if (length == 2 && strchr("vx", part[0]) && strchr("124", part[1])) {
    in->vector = part[1] - '0';
    return true;
  }
  for (int space = GLOBAL; space < COUNT_OF(spaces); space++)
    if (is(part, length, spaces[space])) {
      in->space = space;
      return true;
    }
  for (int i = 0; i < COUNT_OF(hints); i++)
    if (is(part, length, hints[i]))
      return true;
  return false;
}

static bool fits(const char *letters, const char *shape, int vector) {
  for (; *letters && *shape; letters++, shape++) {
    int wanted = *letters != 'v' ? *letters : vector == 1 ? 'r' : '0' + vector;
    if (*shape != wanted)
      return false;
  }
  return *letters == *shape;
}

bool decode(const char *mnemonic, const char *shape, Instruction *in) {
  static const Form *const tables[] = {memory_forms, integer_forms, float_forms, warp_forms};
  char name[128] = "";
  size_t used = 0;
  if (strlen(mnemonic) >= sizeof name)
    return false;
  in->vector = 1;
  for (const char *part = mnemonic; *part;) {
    size_t length = strcspn(part, ".");
    if (!used || !take_part(part, length, in))
      used +=
          snprintf(name + used, sizeof name - used, "%s%.*s", used ? "." : "", (int)length, part);
    part += length + (part[length] == '.');
  }
  int families = in->type.family | in->source.family;
  for (int i = 0; i < COUNT_OF(tables); i++)
    for (const Form *form = tables[i]; form->name; form++) {
      if (*form->name != *name || strcmp(form->name, name) != 0 || families & ~form->families ||
          (form->families && !families) || !fits(form->operands, shape, in->vector))
        continue;
      in->action = form->action;
      in->execute = form->execute;
      in->variant = form->variant;
      in->compute = form->compute;
      in->compute = float_shortcut(in);
      return true;
    }
  return false;
}
