#include "codegen/weights.h"

#include "codegen/codegen.h"
#include "ir/constant.h"
#include "runtime/artifact_format.h"
#include "support/file.h"
#include "support/integer.h"

#include <elf.h>
#include <errno.h>
#include <stdalign.h>
#include <string.h>
#include <unistd.h>

enum { SECTION_WEIGHTS = 1, SECTION_SYMBOLS, SECTION_NAMES, SECTION_COUNT };
enum { SPLAT_BLOCK_BYTES = 1 << 14 };

// The one string table, and where each string starts in it.
#define NAMES "\0.rodata\0.symtab\0.strtab\0" ARTIFACT_WEIGHTS_SYMBOL
enum { NAME_RODATA = 1, NAME_SYMTAB = 9, NAME_STRTAB = 17, NAME_WEIGHTS = 25 };

// All of the file that comes before the weights.
typedef struct {
  alignas(ARTIFACT_ALIGNMENT) Elf64_Ehdr header;
  Elf64_Shdr sections[SECTION_COUNT];
  Elf64_Sym symbols[2];
  char names[sizeof NAMES];
} Preamble;

static void fill_preamble(Preamble *preamble, MlirStringRef sibling, uint64_t weight_bytes) {
  memset(preamble, 0, sizeof *preamble);
  memcpy(&preamble->header, sibling.data, sizeof preamble->header);
  preamble->header.e_shoff = offsetof(Preamble, sections);
  preamble->header.e_shnum = SECTION_COUNT;
  preamble->header.e_shstrndx = SECTION_NAMES;
  // One byte more, so that the symbol lies within its segment even when there are no weights.
  preamble->sections[SECTION_WEIGHTS] = (Elf64_Shdr){.sh_name = NAME_RODATA,
                                                     .sh_type = SHT_PROGBITS,
                                                     .sh_flags = SHF_ALLOC,
                                                     .sh_offset = sizeof *preamble,
                                                     .sh_size = weight_bytes + 1,
                                                     .sh_addralign = ARTIFACT_ALIGNMENT};
  preamble->sections[SECTION_SYMBOLS] = (Elf64_Shdr){.sh_name = NAME_SYMTAB,
                                                     .sh_type = SHT_SYMTAB,
                                                     .sh_offset = offsetof(Preamble, symbols),
                                                     .sh_size = sizeof preamble->symbols,
                                                     .sh_link = SECTION_NAMES,
                                                     .sh_info = 1,
                                                     .sh_addralign = alignof(Elf64_Sym),
                                                     .sh_entsize = sizeof(Elf64_Sym)};
  preamble->sections[SECTION_NAMES] = (Elf64_Shdr){.sh_name = NAME_STRTAB,
                                                   .sh_type = SHT_STRTAB,
                                                   .sh_offset = offsetof(Preamble, names),
                                                   .sh_size = sizeof NAMES,
                                                   .sh_addralign = 1};
  preamble->symbols[1] = (Elf64_Sym){.st_name = NAME_WEIGHTS,
                                     .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_OBJECT),
                                     .st_shndx = SECTION_WEIGHTS,
                                     .st_size = weight_bytes};
  memcpy(preamble->names, NAMES, sizeof NAMES);
}

// Gaps that are never written read as zeros.
static bool write_at(MlirLocation location, int descriptor, int64_t offset, const void *bytes,
                     size_t size) {
  int code =
      lseek(descriptor, offset, SEEK_SET) < 0 ? errno : descriptor_write(descriptor, bytes, size);
  return !code || ir_error(location, "cannot write the weights to a temporary file in $TMPDIR: %s",
                           strerror(code));
}

static bool write_tensor(MlirLocation location, int descriptor, int64_t offset,
                         MlirAttribute elements) {
  Arena arena = {0};
  MlirStringRef bytes;
  bool succeeded = constant_bytes(&arena, elements, location, &bytes);
  if (succeeded && constant_is_splat(elements)) {
    char *block = arena_alloc(&arena, SPLAT_BLOCK_BYTES, 1);
    for (size_t at = 0; at < SPLAT_BLOCK_BYTES; at += bytes.length)
      memcpy(block + at, bytes.data, bytes.length);
    bytes = mlirStringRefCreate(block, SPLAT_BLOCK_BYTES);
  }
  int64_t size = shaped_type_bytes(mlirAttributeGetType(elements));
  for (int64_t at = 0; succeeded && at < size; at += (int64_t)bytes.length)
    succeeded = write_at(location, descriptor, offset + at, bytes.data,
                         (size_t)min_i64(size - at, (int64_t)bytes.length));
  arena_free(&arena);
  return succeeded;
}

static bool read_entry(MlirAttribute entry, int64_t *offset, MlirAttribute *elements) {
  if (!mlirAttributeIsADictionary(entry))
    return false;
  MlirAttribute position = mlirDictionaryAttrGetElementByName(entry, string_ref("offset"));
  *elements = mlirDictionaryAttrGetElementByName(entry, string_ref("value"));
  if (!position.ptr || !mlirAttributeIsAInteger(position) ||
      element_code(mlirAttributeGetType(position)) != NPUC_INT64 || !elements->ptr ||
      shaped_type_problem(mlirAttributeGetType(*elements)))
    return false;
  *offset = mlirIntegerAttrGetValueInt(position);
  return *offset <= INT64_MAX / 2;
}

bool weights_write_object(MlirOperation module, MlirStringRef sibling, int descriptor) {
  MlirLocation location = op_location(module);
  MlirAttribute entries = op_attribute(module, WEIGHTS_ATTRIBUTE);
  if (entries.ptr && !mlirAttributeIsAArray(entries))
    return ir_error(location, "'" WEIGHTS_ATTRIBUTE "' must be an array");
  const int64_t start = sizeof(Preamble);
  int64_t end = 0;
  for (intptr_t i = 0; entries.ptr && i < mlirArrayAttrGetNumElements(entries); i++) {
    int64_t offset;
    MlirAttribute elements;
    if (!read_entry(mlirArrayAttrGetElement(entries, i), &offset, &elements) || offset < end)
      return ir_error(location,
                      "entry %d of '" WEIGHTS_ATTRIBUTE "' must have a tensor as its 'value', and "
                      "an i64 'offset' that lies after the entry before it",
                      (int)i);
    if (!write_tensor(location, descriptor, start + offset, elements))
      return false;
    end = offset + shaped_type_bytes(mlirAttributeGetType(elements));
  }
  Preamble preamble;
  fill_preamble(&preamble, sibling, (uint64_t)end);
  return write_at(location, descriptor, start + end, "", 1) &&
         write_at(location, descriptor, 0, &preamble, sizeof preamble);
}
