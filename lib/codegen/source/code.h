// One function's code, between the IR and its text.
//
// Every expression and statement is a node in a block. Once all are there, those that nothing needs
// are left out, and each value is either named or written where it is used.
#pragma once

#include "codegen/source/language.h"
#include "codegen/source/names.h"
#include "ir/index.h"

// From the loosest. Shifts count among the bit operators, whose operands are always grouped.
typedef enum {
  BINDS_CHOICE,
  BINDS_OR,
  BINDS_AND,
  BINDS_BITS,
  BINDS_COMPARISON,
  BINDS_SUM,
  BINDS_PRODUCT,
  BINDS_UNARY,
  BINDS_PRIMARY,
} Binding;

typedef enum {
  NODE_WORD,        // a literal or a parameter; in no block
  NODE_VALUE,       // depends on its operands alone
  NODE_LANE,        // of the vector that is its operand
  NODE_READ,        // of the memory or variable that is its first operand
  NODE_DECLARATION, // a statement that is needed only if its name is
  NODE_STORE,       // to the memory or variable that is its first operand
  NODE_EFFECT,      // any other statement
  NODE_CONTROL,     // the head of a loop or a branch
} NodeKind;

typedef struct Node Node;
typedef VEC(Node *) NodeList;

typedef struct {
  NodeList nodes;
  bool is_closed;
} Block;

struct Node {
  NodeKind kind;
  // A mark and a number stand for an operand, which is grouped unless it binds: `#` in any way,
  // `$` as this node does, `^` more tightly, `@` as a unary operator. `$_` is the node's own name.
  const char *format;
  Binding binding;
  NodeList operands;
  CType type;
  int lanes;          // of a vector; 0 for a scalar
  const char *name;   // what it would like to be called; may be NULL
  const char *helper; // a definition that must stand before the function; may be NULL
  bool needs_name;    // it must be evaluated where it stands

  Range range;        // of an integer
  const Index *index; // what a bounded integer equals, if that is known
  bool is_literal, is_conversion;
  uint64_t bits; // of an integer literal, extended by its type's sign
  int lane;      // of NODE_LANE

  const Index *position; // of a read or a store in its memory; NULL for a variable
  bool is_shared;        // of a declaration: others may overlap it
  Block *bodies[2];      // of a control: the second is its `else`

  // Left to code_text.c.
  Block *block, *user_block;
  int place, user_place, uses;
  bool is_read, is_live, is_movable, is_repeatable;
  const char *text;
};

// Start with `Code code = {.arena = arena, .indices = {.arena = arena}, .language = language}`, and
// open a block.
typedef struct {
  Arena *arena;
  const Language *language;
  Block *block; // where nodes are added
  IndexContext indices;
  Map equals, atoms;
} Code;

// The `operands` field of a Node.
#define NODES(...)                                                                                 \
  .operands = {.items = (Node *[]){__VA_ARGS__}, .count = COUNT_OF(((Node *[]){__VA_ARGS__}))}

// Adds a copy of the node, or gives an equal value or word that is in scope. An integer whose range
// is left zero may have any value of its type.
Node *code_add(Code *code, Node node);
#define CODE(code, node_kind, ...) code_add(code, (Node){.kind = (node_kind), __VA_ARGS__})

// Nodes go into the new block until it is closed. Returns the block to go back to.
Block *code_open(Code *code, Block **opened);
void code_close(Code *code, Block *outer);
Node *code_branch(Code *code, Node *condition);

Range c_range(CType type);
// Of a vector when there are lanes.
const char *c_type_name(Arena *arena, const Language *language, CType type, int lanes);

// The definitions that the functions of a file need, each once.
typedef struct {
  Text text;
  Map seen;
} Helpers;

// Appends the statements of a function's body (code_text.c).
void code_text(const Code *code, Block *body, Names *names, Helpers *helpers, Text *text);
