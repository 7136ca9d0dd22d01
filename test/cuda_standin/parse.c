// Reads a PTX module whose functions are all kernels. It is no validator: ptxas is.
#include "machine.h"

#include "support/integer.h"
#include "support/map.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// A register, a variable or a label.
typedef struct {
  int index;   // of a register, or of the one that holds a variable's address
  bool narrow; // a register of at most 32 bits
  uint32_t shared_size, shared_alignment; // of a shared variable, which each kernel places anew
  uint64_t address;
  int position; // of a label
} Symbol;

typedef struct {
  const char *label;
  int from;
} Jump;

typedef struct {
  Program *program;
  AddressSpace *global;
  Arena scratch;
  const char *rest, *token; // the token is empty at the end
  int line, token_line;
  Map variables; // of the module
  Kernel *kernel;
  Map symbols, labels, constants; // of the kernel
  VEC(Jump) jumps;
  jmp_buf on_error;
} Parser;

PRINTF_LIKE(2) static _Noreturn void fail(Parser *p, const char *format, ...) {
  int used = snprintf(p->program->error, MESSAGE_BYTES, "line %d: ", p->token_line);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(p->program->error + used, MESSAGE_BYTES - used, format, arguments);
  va_end(arguments);
  longjmp(p->on_error, 1);
}

static bool in_word(char c) { return isalnum((unsigned char)c) || (c && strchr("_$%.", c)); }

// Returns the token, and reads the next.
static const char *take(Parser *p) {
  const char *taken = p->token, *at = p->rest;
  if (taken && !*taken)
    fail(p, "the text ends too soon");
  p->token_line = p->line;
  while (isspace((unsigned char)*at) || (at[0] == '/' && at[1] == '/')) {
    p->line += *at == '\n';
    at += *at == '/' ? strcspn(at, "\n") : 1;
  }
  const char *end = at + (*at != 0);
  while (in_word(*at) && in_word(*end))
    end++;
  p->token = arena_string(&p->scratch, at, end - at);
  p->rest = end;
  return taken;
}

static bool accept(Parser *p, const char *token) { return strcmp(p->token, token) == 0 && take(p); }

static void expect(Parser *p, const char *token) {
  if (!accept(p, token))
    fail(p, "expected '%s' but found '%s'", token, p->token);
}

// An integer, or the bits of a float.
static uint64_t number(Parser *p) {
  bool negative = accept(p, "-");
  const char *text = take(p);
  bool is_float = text[0] == '0' && text[1] && strchr("fFdD", text[1]);
  char *end;
  uint64_t value = is_float ? strtoull(text + 2, &end, 16) : strtoull(text, &end, 0);
  if (end == text || (*end && strcmp(end, "U") != 0) || (negative && is_float))
    fail(p, "'%s' is no number", text);
  return negative ? -value : value;
}

static Symbol *define(Parser *p, Map *map, const char *name, Symbol symbol) {
  Symbol *copy = arena_copy(&p->scratch, &symbol, 1, sizeof symbol);
  map_put_string(&p->scratch, map, name, copy);
  return copy;
}

static int constant(Parser *p, uint64_t value) {
  int *index = map_get_bytes(&p->constants, &value, sizeof value);
  if (!index) {
    index = ARENA_NEW(&p->scratch, int, 1);
    *index = p->kernel->registers++;
    map_put_bytes(&p->scratch, &p->constants, &value, sizeof value, index);
    VEC_PUSH(&p->program->arena, &p->kernel->constants, (Constant){*index, value});
  }
  return *index;
}

static uint32_t reserve(uint32_t *used, uint32_t size, uint32_t alignment) {
  *used = round_up(*used, alignment) + size;
  return *used - size;
}

static Symbol look_up(Parser *p, const char *name) {
  const Symbol *known = map_get_string(&p->symbols, name);
  if (known)
    return *known;
  known = map_get_string(&p->variables, name);
  if (!known)
    fail(p, "'%s' is not declared", name);
  Symbol symbol = *known;
  if (symbol.shared_size)
    symbol.address = SHARED_START +
                     reserve(&p->kernel->shared_bytes, symbol.shared_size, symbol.shared_alignment);
  if (!symbol.index)
    symbol.index = constant(p, symbol.address);
  return *define(p, &p->symbols, name, symbol);
}

typedef struct {
  const char *name;
  uint32_t element_size, size, alignment;
} Declaration;

// What follows the state space. The attributes of a pointer describe what it points to.
static Declaration declaration(Parser *p) {
  Type type;
  uint32_t alignment = accept(p, ".align") ? number(p) : 0;
  const char *name = take(p);
  if (!type_named(name + 1, strlen(name + 1), &type))
    fail(p, "'%s' is no type", name);
  if (accept(p, ".ptr")) {
    accept(p, ".global");
    if (accept(p, ".align"))
      number(p);
  }
  uint32_t size = ceil_div(type.bits, 8) << type.pair;
  Declaration result = {take(p), size, size, alignment ? alignment : size};
  if (accept(p, "[")) {
    result.size *= *p->token == ']' ? 0 : number(p);
    expect(p, "]");
  }
  return result;
}

static void shared_variable(Parser *p) {
  Declaration it = declaration(p);
  define(p, &p->variables, it.name,
         (Symbol){it.size ? 0 : DYNAMIC_SHARED, .shared_size = it.size,
                  .shared_alignment = it.alignment});
  expect(p, ";");
}

static void global_variable(Parser *p) {
  Declaration it = declaration(p);
  uint64_t address = it.size ? space_allocate(p->global, it.size) : 0;
  if (!address)
    fail(p, "cannot allocate '%s'", it.name);
  VEC_PUSH(&p->program->arena, &p->program->variables, address);
  define(p, &p->variables, it.name, (Symbol){.address = address});
  uint8_t *bytes = memset(space_find(p->global, address, it.size), 0, it.size);
  if (accept(p, "=")) {
    bool list = accept(p, "{");
    for (uint32_t at = 0; at < it.size && (at == 0 || accept(p, ",")); at += it.element_size) {
      uint64_t value = number(p);
      memcpy(bytes + at, &value, it.element_size);
    }
    if (list)
      expect(p, "}");
  }
  expect(p, ";");
}

static void registers(Parser *p) {
  Declaration it = declaration(p);
  bool narrow = it.size <= 4;
  if (accept(p, "<")) {
    for (int i = 0, count = (int)number(p); i < count; i++)
      define(p, &p->symbols, arena_printf(&p->scratch, "%s%d", it.name, i),
             (Symbol){p->kernel->registers++, .narrow = narrow});
    expect(p, ">");
  } else {
    do
      define(p, &p->symbols, it.name, (Symbol){p->kernel->registers++, .narrow = narrow});
    while (accept(p, ",") && (it.name = take(p)));
  }
  expect(p, ";");
}

static Symbol value(Parser *p) {
  if (isdigit((unsigned char)*p->token) || *p->token == '-')
    return (Symbol){.index = constant(p, number(p))};
  return look_up(p, take(p));
}

// Returns the operand's letter for decode().
static char operand(Parser *p, Instruction *in, int *count) {
  if (*count >= MOST_OPERANDS)
    fail(p, "too many operands");
  if (accept(p, "[")) {
    Symbol base = value(p);
    in->operands[(*count)++] = base.index;
    in->narrow_address = base.narrow;
    in->offset = accept(p, "+") ? (int64_t)number(p) : 0;
    expect(p, "]");
    return 'a';
  }
  bool list = accept(p, "{");
  int first = *count;
  do
    in->operands[(*count)++] = value(p).index;
  while (*count < MOST_OPERANDS && accept(p, list ? "," : "|"));
  if (list)
    expect(p, "}");
  return *count - first == 1 ? 'r' : (char)('0' + *count - first);
}

static void statement(Parser *p) {
  Kernel *kernel = p->kernel;
  Instruction in = {.line = p->line};
  if (accept(p, "@")) {
    in.negated = accept(p, "!");
    in.guard = value(p).index;
  }
  const char *mnemonic = take(p);
  if (accept(p, ":")) {
    define(p, &p->labels, mnemonic, (Symbol){.position = kernel->code.count});
    return;
  }
  char shape[MOST_OPERANDS + 2] = "";
  int count = 0;
  if (strncmp(mnemonic, "bra", 3) == 0) {
    Jump jump = {take(p), kernel->code.count};
    VEC_PUSH(&p->scratch, &p->jumps, jump);
    shape[0] = 'l';
  } else {
    for (int i = 0; *p->token != ';' && (i == 0 || accept(p, ",")); i++)
      shape[i] = operand(p, &in, &count);
  }
  while (count < MOST_OPERANDS)
    in.operands[count++] = ZERO;
  if (!decode(mnemonic, shape, &in))
    fail(p, "unknown instruction '%s', with operands '%s'", mnemonic, shape);
  expect(p, ";");
  if (strchr(shape, 'a') && (in.space == SHARED || in.space == GENERIC)) {
    int size = in.action == COLLECTIVE ? 16 : in.vector * in.type.bits / 8;
    kernel->shared_grain = min_i64(kernel->shared_grain, size);
  }
  VEC_PUSH(&p->program->arena, &kernel->code, in);
}

static void body(Parser *p) {
  Kernel *kernel = p->kernel;
  expect(p, "{");
  for (int depth = 1; depth;) {
    if (accept(p, "{")) {
      depth++;
    } else if (accept(p, "}")) {
      depth--;
    } else if (accept(p, ".reg")) {
      registers(p);
    } else if (accept(p, ".shared")) {
      shared_variable(p);
    } else if (accept(p, ".local")) {
      Declaration it = declaration(p);
      define(p, &p->symbols, it.name,
             (Symbol){.index = constant(p, reserve(&kernel->local_bytes, it.size, it.alignment))});
      expect(p, ";");
    } else if (accept(p, ".pragma")) {
      while (!accept(p, ";"))
        take(p);
    } else {
      statement(p);
    }
  }
  VEC_PUSH(&p->program->arena, &kernel->code,
           (Instruction){.action = RETURN, .line = p->token_line});
  for (int i = 0; i < p->jumps.count; i++) {
    const Symbol *label = map_get_string(&p->labels, p->jumps.items[i].label);
    if (!label)
      fail(p, "there is no label '%s'", p->jumps.items[i].label);
    kernel->code.items[p->jumps.items[i].from].offset = label->position;
  }
}

static void define_special_registers(Parser *p) {
  static const char *const names[] = {"%tid", "%ntid", "%ctaid", "%nctaid"};
  for (int i = 0; i < LANE_ID; i++)
    define(p, &p->symbols, arena_printf(&p->scratch, "%s.%c", names[i / 3], "xyz"[i % 3]),
           (Symbol){.index = i});
  define(p, &p->symbols, "%laneid", (Symbol){.index = LANE_ID});
  define(p, &p->symbols, "_", (Symbol){.index = SINK});
}

static void tuning_directive(Parser *p) {
  const char *name = take(p);
  uint32_t values[3] = {1, 1, 1};
  for (int i = 0; i < 3 && (i == 0 || accept(p, ",")); i++)
    values[i] = number(p);
  if (strcmp(name, ".reqntid") == 0)
    memcpy(p->kernel->required_threads, values, sizeof values);
  if (strcmp(name, ".reqntid") == 0 || strcmp(name, ".maxntid") == 0)
    p->kernel->most_threads = values[0] * values[1] * values[2];
  else if (strcmp(name, ".minnctapersm") != 0 && strcmp(name, ".maxnreg") != 0)
    fail(p, "unknown directive '%s'", name);
}

// LLVM widens a load to a whole vector. What it reads in vain cannot race.
static void mark_idle_elements(Parser *p) {
  Kernel *kernel = p->kernel;
  int *mentions = ARENA_NEW(&p->scratch, int, kernel->registers);
  for (int i = 0; i < kernel->code.count; i++)
    for (int k = 0; k < MOST_OPERANDS; k++)
      mentions[kernel->code.items[i].operands[k]]++;
  for (int i = 0; i < kernel->code.count; i++) {
    Instruction *in = &kernel->code.items[i];
    for (int k = 0; is_load(in) && in->vector > 1 && k < in->vector; k++)
      in->idle |= (mentions[in->operands[k]] == 1) << k;
    if (in->idle)
      kernel->shared_grain = min_i64(kernel->shared_grain, in->type.bits / 8);
  }
}

static void entry(Parser *p) {
  Arena *arena = &p->program->arena;
  Kernel *kernel = p->kernel = ARENA_NEW(arena, Kernel, 1);
  *kernel = (Kernel){arena_printf(arena, "%s", take(p)), .registers = FIRST_FREE_REGISTER,
                     .shared_grain = 16, .most_threads = UINT32_MAX};
  VEC_PUSH(arena, &p->program->kernels, kernel);
  p->symbols = p->labels = p->constants = (Map){0};
  p->jumps.count = 0;
  define_special_registers(p);
  expect(p, "(");
  while (accept(p, ".param")) {
    Declaration it = declaration(p);
    Parameter parameter = {reserve(&kernel->parameter_bytes, it.size, it.alignment), it.size};
    VEC_PUSH(arena, &kernel->parameters, parameter);
    define(p, &p->symbols, it.name, (Symbol){.index = constant(p, parameter.offset)});
    accept(p, ",");
  }
  expect(p, ")");
  if (kernel->parameter_bytes > (p->program->version >= 81 ? 32764 : 4352))
    fail(p, "'%s' has too many bytes of parameters", kernel->name);
  while (*p->token == '.')
    tuning_directive(p);
  body(p);
  mark_idle_elements(p);
}

static bool module(Parser *p) {
  if (setjmp(p->on_error))
    return false;
  take(p);
  expect(p, ".version");
  p->program->version = (int)lround(strtod(take(p), NULL) * 10);
  expect(p, ".target");
  const char *target = take(p);
  if (strncmp(target, "sm_", 3) != 0)
    fail(p, "unknown target '%s'", target);
  p->program->architecture = (int)strtol(target + 3, NULL, 10);
  expect(p, ".address_size");
  expect(p, "64");
  while (*p->token) {
    if (accept(p, ".entry"))
      entry(p);
    else if (accept(p, ".shared"))
      shared_variable(p);
    else if (accept(p, ".global"))
      global_variable(p);
    else if (!accept(p, ".visible") && !accept(p, ".extern"))
      fail(p, "unknown directive '%s'", take(p));
  }
  return true;
}

bool program_parse(Program *program, const char *text, AddressSpace *global) {
  Parser parser = {program, global, .rest = text, .line = 1};
  bool parsed = module(&parser);
  arena_free(&parser.scratch);
  return parsed;
}

void program_free(Program *program, AddressSpace *global) {
  for (int i = 0; i < program->variables.count; i++)
    space_free(global, program->variables.items[i]);
  arena_free(&program->arena);
}
