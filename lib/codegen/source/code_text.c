// Finds the nodes that are needed, decides which values get a name, and writes the statements.
#include "codegen/source/code.h"

#include <stdlib.h>
#include <string.h>

enum {
  LONGEST_UNNAMED = 72,  // characters of a value that is used once
  LONGEST_REPEATED = 36, // and of an index that is written out at each use
  FARTHEST_READ = 256,   // nodes between a read and the use at which it is written
};

// The operand that the text at `at` stands for, or -1. Gives the length of its mark and number.
static int operand_at(const char *at, size_t *length) {
  if (!strchr("#$^@", *at) || at[1] < '0' || at[1] > '9')
    return -1;
  char *end;
  int operand = (int)strtol(at + 1, &end, 10);
  *length = (size_t)(end - at);
  return operand;
}

//===--- What is needed ---===//

static bool may_overwrite(const Node *statement, const Node *read) {
  if (statement->kind != NODE_STORE)
    return statement->kind == NODE_EFFECT || statement->kind == NODE_CONTROL;
  const Node *written = statement->operands.items[0], *memory = read->operands.items[0];
  if (written != memory)
    return written->is_shared && memory->is_shared;
  if (!read->position)
    return true;
  Index there = *statement->position, here = *read->position;
  int64_t distance = there.constant - here.constant;
  there.constant = here.constant;
  return !index_equal(there, here) || (distance >= 0 ? distance < (read->lanes ? read->lanes : 1)
                                                     : -distance < statement->lanes);
}

// Whether the value may be evaluated as a part of its one user.
static bool can_move(const Node *node) {
  if (node->needs_name || node->uses != 1 || node->user_block != node->block)
    return false;
  if (node->kind != NODE_READ)
    return true;
  if (node->user_place - node->place > FARTHEST_READ)
    return false;
  for (int i = node->place + 1; i < node->user_place; i++)
    if (node->block->nodes.items[i]->is_live && may_overwrite(node->block->nodes.items[i], node))
      return false;
  return true;
}

// Notes in `changed` when memory that was thought to be unread turns out to be read.
static void use_operands(const Node *node, bool *changed) {
  for (const char *at = node->format; *at; at++) {
    size_t length;
    int position = operand_at(at, &length);
    if (position < 0)
      continue;
    Node *operand = node->operands.items[position];
    operand->uses += node->kind == NODE_LANE ? 2 : 1;
    operand->user_block = node->block;
    operand->user_place = node->is_movable ? node->user_place : node->place;
    if (operand->kind == NODE_DECLARATION && !operand->is_read &&
        (node->kind != NODE_STORE || position > 0))
      *changed = operand->is_read = true;
  }
}

static void forget_uses(const Block *block) {
  for (int i = 0; block && i < block->nodes.count; i++) {
    block->nodes.items[i]->uses = 0;
    forget_uses(block->nodes.items[i]->bodies[0]);
    forget_uses(block->nodes.items[i]->bodies[1]);
  }
}

// Returns whether anything in the block is needed.
static bool mark_needed(const Block *block, bool *changed) {
  bool any = false;
  for (int i = block ? block->nodes.count - 1 : -1; i >= 0; i--) {
    Node *node = block->nodes.items[i];
    if (node->kind == NODE_CONTROL) {
      node->is_live = mark_needed(node->bodies[1], changed);
      node->is_live |= mark_needed(node->bodies[0], changed);
    } else if (node->kind == NODE_STORE) {
      node->is_live =
          node->operands.items[0]->kind == NODE_WORD || node->operands.items[0]->is_read;
    } else {
      node->is_live = node->kind == NODE_EFFECT || node->uses > 0;
    }
    node->is_movable = node->kind <= NODE_READ && can_move(node);
    if (node->is_live)
      use_operands(node, changed);
    any |= node->is_live;
  }
  return any;
}

//===--- Text ---===//

typedef struct {
  const Code *code;
  Names *names;
  Helpers *helpers;
  Text *text;
} Writer;

static const char *spelled(const Writer *w, const Node *node, const char *format) {
  Text text = {.arena = w->code->arena};
  size_t length;
  for (const char *at = format; *at; at += length) {
    int position = operand_at(at, &length);
    if (position >= 0) {
      const Node *operand = node->operands.items[position];
      int least = *at == '#' ? 0 : *at == '@' ? BINDS_UNARY : (int)node->binding + (*at == '^');
      text_printf(&text, (int)operand->binding < least ? "(%s)" : "%s", operand->text);
    } else {
      length = strncmp(at, "$_", 2) == 0 ? 2 : 1;
      text_append(&text, length == 2 ? node->text : at, length == 2 ? strlen(node->text) : 1);
    }
  }
  return text_string(&text);
}

static void write_line(const Writer *w, int depth, const char *line, const char *end) {
  text_printf(w->text, "%*s%s%s\n", 2 * depth, "", line, end);
}

// Index arithmetic reads best where it is used, and a compiler computes it once all the same.
static bool is_repeatable(const Node *node, const char *expression) {
  if (node->kind == NODE_LANE)
    return !node->needs_name;
  if (node->kind != NODE_VALUE || node->needs_name || c_is_float(node->type) || node->lanes ||
      strlen(expression) > LONGEST_REPEATED)
    return false;
  for (int i = 0; i < node->operands.count; i++) {
    const Node *operand = node->operands.items[i];
    if (operand->kind != NODE_WORD && !operand->is_repeatable)
      return false;
  }
  return true;
}

// Returns whether the value got a name.
static bool write_value(const Writer *w, Node *node, int depth) {
  const char *expression = spelled(w, node, node->format);
  node->is_repeatable = is_repeatable(node, expression);
  if (node->is_repeatable || (node->is_movable && strlen(expression) <= LONGEST_UNNAMED)) {
    node->is_repeatable &= node->kind != NODE_LANE;
    node->text = expression;
    return false;
  }
  const char *stem = node->index ? "index" : "t";
  node->text = names_take_numbered(w->names, node->position ? node->operands.items[0]->text : stem);
  node->binding = BINDS_PRIMARY;
  node->is_repeatable = node->index != NULL;
  Arena *arena = w->code->arena;
  const char *type = c_type_name(arena, w->code->language, node->type, node->lanes);
  write_line(w, depth, arena_printf(arena, "%s %s = %s", type, node->text, expression), ";");
  return true;
}

static bool is_needed(const Block *block) {
  for (int i = 0; block && i < block->nodes.count; i++)
    if (block->nodes.items[i]->is_live)
      return true;
  return false;
}

static void write_block(const Writer *w, const Block *block, int depth);

static void write_control(const Writer *w, const Node *node, int depth) {
  bool has_then = is_needed(node->bodies[0]), has_else = is_needed(node->bodies[1]);
  write_line(w, depth, spelled(w, node, has_then ? node->format : "if (!@0)"), " {");
  write_block(w, node->bodies[0], depth + 1);
  if (has_then && has_else)
    write_line(w, depth, "} else {", "");
  write_block(w, node->bodies[1], depth + 1);
  write_line(w, depth, "}", "");
}

static void write_block(const Writer *w, const Block *block, int depth) {
  NodeList named = {0};
  for (int i = 0; block && i < block->nodes.count; i++) {
    Node *node = block->nodes.items[i];
    if (!node->is_live)
      continue;
    if (node->helper && !map_get_string(&w->helpers->seen, node->helper)) {
      map_put_string(w->helpers->text.arena, &w->helpers->seen, node->helper, w->helpers);
      text_printf(&w->helpers->text, "\n%s\n", node->helper);
    }
    if (node->kind <= NODE_READ) {
      if (write_value(w, node, depth))
        VEC_PUSH(w->code->arena, &named, node);
      continue;
    }
    if (node->name) {
      node->text = names_take(w->names, node->name);
      node->is_repeatable = true;
    }
    if (node->kind == NODE_CONTROL)
      write_control(w, node, depth);
    else
      write_line(w, depth, spelled(w, node, node->format), ";");
    if (node->name && node->kind == NODE_CONTROL)
      names_release(w->names, node->text);
    else if (node->name)
      VEC_PUSH(w->code->arena, &named, node);
  }
  for (int i = 0; i < named.count; i++)
    names_release(w->names, named.items[i]->text);
}

void code_text(const Code *code, Block *body, Names *names, Helpers *helpers, Text *text) {
  for (bool changed = true; changed;) {
    changed = false;
    forget_uses(body);
    mark_needed(body, &changed);
  }
  write_block(&(Writer){code, names, helpers, text}, body, 1);
}
