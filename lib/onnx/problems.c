#include "onnx/problems.h"

#include "support/text.h"

struct ProblemGroup {
  const char *kind, *cause;
  VEC(const char *) names;
};

void problems_add(Problems *problems, const char *kind, const char *name, const char *cause) {
  Arena *arena = problems->arena;
  const char *key = arena_printf(arena, "%s: %s", kind, cause);
  ProblemGroup *group = map_get_string(&problems->groups_by_text, key);
  if (!group) {
    group = ARENA_NEW(arena, ProblemGroup, 1);
    *group = (ProblemGroup){.kind = kind, .cause = cause};
    map_put_string(arena, &problems->groups_by_text, key, group);
    VEC_PUSH(arena, &problems->groups, group);
  }
  VEC_PUSH(arena, &group->names, name);
}

NpucError *problems_error(const Problems *problems) {
  int count = problems->groups.count;
  if (!count)
    return NULL;
  Text text = {.arena = problems->arena};
  if (count > 1)
    text_printf(&text, "the model cannot be imported, for %d reasons:", count);
  for (int i = 0; i < count; i++) {
    const ProblemGroup *group = problems->groups.items[i];
    text_printf(&text, "%s%s%s", count > 1 ? "\n  " : "", group->kind,
                group->names.count > 1 ? "s" : "");
    for (int n = 0; n < group->names.count; n++)
      text_printf(&text, "%s '%s'", n ? "," : "", group->names.items[n]);
    text_printf(&text, ": %s", group->cause);
  }
  return error_new("%s", text_string(&text));
}
