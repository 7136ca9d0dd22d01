// Our ops' parsers and verifiers accept or refuse any text, and what they accept can be printed and
// read again.
#include "compiler.h"
#include "token_mutator.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  Session *session = fresh_session();
  if (!parse_into(session, data, size))
    return 0;
  Arena arena = {0};
  Text forms[] = {print_module(&arena, session->module, false),
                  print_module(&arena, session->module, true)};
  // MLIR allows an empty symbol in its own ops, but cannot print one.
  bool is_readable = !strstr(forms[0].bytes, "<<INVALID EMPTY SYMBOL>>");
  for (int i = 0; is_readable && i < COUNT_OF(forms); i++) {
    MappedFile file = {.bytes = (const unsigned char *)forms[i].bytes, .size = forms[i].length};
    require_success(session_parse_mlir(fresh_session(), &file), "what is printed can be read");
  }
  arena_free(&arena);
  return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
  return mutate_text(data, size, room, seed, 8);
}
