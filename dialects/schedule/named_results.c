#include "dialects/schedule/named_results.h"

#include <ctype.h>

void parser_add_named_results(Parser *parser, MlirType type) {
  int count = bridge_parser_named_results(parser->bridge);
  const char **names = ARENA_NEW(parser->arena, const char *, count);
  for (int i = 0; i < count; i++) {
    MlirStringRef name = bridge_parser_result_name(parser->bridge, i);
    bool is_word = name.length && !isdigit((unsigned char)name.data[0]);
    names[i] = arena_string(parser->arena, name.data, is_word ? name.length : 0);
    parser_add_result(parser, type);
  }
  MlirAttribute given = bridge_parser_attributes(parser->bridge);
  if (count && !mlirDictionaryAttrGetElementByName(given, string_ref("names")).ptr)
    parser_add_attribute(parser, "names", strings_attribute(parser->context, names, count));
}
