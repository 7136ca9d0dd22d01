// loop.ptx as a statement of CUDA's inline assembly.
#include "codegen/source/translator.h"

#include "dialects/loop/ptx.h"

#include <ctype.h>
#include <string.h>

static void append_instructions(Text *format, const char *text) {
  for (const char *at = text; *at; at++) {
    if (*at == '$' || *at == '%')
      text_printf(format, "%s", *at == '$' ? "%" : "%%");
    else
      text_printf(format, "%c", *at);
    // Parts the literal where it would read as an operand of the format.
    if (strchr("#^@", *at) && isdigit((unsigned char)at[1]))
      text_printf(format, "\" \"");
  }
}

bool translate_ptx(Translator *t, MlirOperation op) {
  Code *code = &t->code;
  if (!t->target->gpu || t->target->gpu->language != GPU_CUDA)
    return refuse_to_write(t, op, "only CUDA has PTX");
  Text format = {.arena = code->arena};
  NodeList operands = {0};
  text_printf(&format, "asm volatile(\"");
  append_instructions(&format, op_string(op, "text"));
  text_printf(&format, "\" :");
  for (int i = 0; i < op_result_count(op); i++) {
    MlirType type = value_type(op_result(op, i));
    const char *declaration =
        arena_printf(code->arena, "%s $_", code->language->types[c_type_of(type)]);
    Node *result = CODE(code, NODE_DECLARATION, .format = declaration, .binding = BINDS_PRIMARY,
                        .type = c_type_of(type), .name = "result");
    text_printf(&format, "%s \"=%c\"(#%d)", i ? "," : "", ptx_register_letter(type), i);
    VEC_PUSH(code->arena, &operands, result);
    define_scalar(t, op_result(op, i), result);
  }
  text_printf(&format, " :");
  bool reads = false;
  for (int i = 0; i < op_operand_count(op); i++) {
    MlirValue argument = op_operand(op, i);
    MlirType type = value_type(argument);
    text_printf(&format, "%s", i ? ", " : " ");
    if (mlirTypeIsAMemRef(type)) {
      text_printf(&format, "\"r\"((unsigned)__cvta_generic_to_shared(&#%d[#%d]))", operands.count,
                  operands.count + 1);
      VEC_PUSH(code->arena, &operands, memory_of(t, argument)->name);
      Node *position = c_index(code, index_from(t, op_operand(op, ++i)));
      VEC_PUSH(code->arena, &operands, position);
      reads = true;
    } else {
      text_printf(&format, "\"%c\"((%s)@%d)", ptx_register_letter(type),
                  code->language->types[c_type_of(type)], operands.count);
      VEC_PUSH(code->arena, &operands, scalar_of(t, argument));
    }
  }
  text_printf(&format, "%s)", reads ? " : \"memory\"" : "");
  CODE(code, NODE_EFFECT, .format = text_string(&format), .operands = operands);
  return true;
}
