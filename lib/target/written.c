#include "target/written.h"

#include "support/parse.h"
#include "target/keys.h"

#include <string.h>

static const char *skip_space(const char *at) { return at + strspn(at, " \t\r\n"); }

// `at` is the opening quote. Like those below, it stops at the text's end.
static const char *skip_string(const char *at) {
  for (at++; *at && *at != '"'; at++)
    at += *at == '\\' && at[1];
  return at + (*at == '"');
}

// To the comma or the bracket that follows the value.
static const char *skip_value(const char *at) {
  for (size_t depth = 0; *at && (depth || !strchr(",]}", *at));) {
    depth += (size_t)(*at == '{' || *at == '[') - (size_t)(*at == '}' || *at == ']');
    at = *at == '"' ? skip_string(at) : at + 1;
  }
  return at;
}

static bool is_string(const char *at, const char *text, size_t length) {
  return *at == '"' && strncmp(at + 1, text, length) == 0 && at[length + 1] == '"';
}

// Where the key's value starts, or "".
static const char *find_value(const char *object, const char *key) {
  size_t length = strcspn(key, ".");
  const char *at = skip_space(object);
  for (char opening = '{'; *at == opening; opening = ',') {
    const char *name = skip_space(at + 1);
    const char *colon = *name == '"' ? skip_space(skip_string(name)) : "";
    if (*colon != ':')
      break;
    const char *value = skip_space(colon + 1);
    if (is_string(name, key, length))
      return key[length] ? find_value(value, key + length + 1) : value;
    at = skip_value(value);
  }
  return "";
}

static bool has_string(const char *description, const char *key, const char *text) {
  return is_string(find_value(description, key), text, strlen(text));
}

bool written_integer(const char *description, const char *key, int64_t *value) {
  const char *at = find_value(description, key);
  return parse_integer_bytes(at, strcspn(at, ",} \t\r\n"), value);
}

static bool read_vector_ops(const char *list, unsigned *ops) {
  if (*list != '[')
    return false;
  for (const char *at = skip_space(list + 1); *at != ']'; at = skip_space(at + (*at == ','))) {
    VectorOp op = 0;
    while (op < VECTOR_OP_COUNT && !is_string(at, vector_op_name(op), strlen(vector_op_name(op))))
      op++;
    if (op == VECTOR_OP_COUNT)
      return false;
    *ops |= 1U << op;
    at = skip_value(at);
  }
  return true;
}

bool written_machine(const char *description, Machine *machine) {
  bool is_vta = has_string(description, "isa", "vta");
  *machine = (Machine){.isa = is_vta ? ISA_VTA : ISA_NPU};
  if (!has_string(description, "kind", "npu") ||
      !(is_vta || has_string(description, "isa", "npu")) ||
      !read_vector_ops(find_value(description, "vector.ops"), &machine->vector.ops))
    return false;
  const Target target = {.npu = machine};
  Fields fields = fields_of(&target);
  for (int i = 0; i < fields.count; i++) {
    const Field *field = &fields.items[i];
    if (field->is_in_device && field->maximum &&
        !written_integer(description, field->key, field_member(&target, field)))
      return false;
  }
  NpucError *error = machine_check(machine);
  bool is_valid = !error;
  npuc_error_free(error);
  return is_valid;
}
