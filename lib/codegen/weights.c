#include "codegen/weights.h"

#include "codegen/codegen.h"
#include "ir/constant.h"
#include "runtime/artifact_format.h"
#include "runtime/elf_check.h"
#include "support/file.h"
#include "support/integer.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdalign.h>
#include <string.h>
#include <unistd.h>

enum { SECTION_WEIGHTS = 1, SECTION_SYMBOLS, SECTION_NAMES, SECTION_COUNT };
enum { SPLAT_BLOCK_BYTES = 1 << 14 };

// The one string table, and where each string starts in it.
#define NAMES "\0.rodata\0.symtab\0.strtab\0" ARTIFACT_WEIGHTS_SYMBOL
enum { NAME_RODATA = 1, NAME_SYMTAB = 9, NAME_STRTAB = 17, NAME_WEIGHTS = 25 };

// The whole object.
typedef struct {
  alignas(ARTIFACT_ALIGNMENT) Elf64_Ehdr header;
  Elf64_Shdr sections[SECTION_COUNT];
  Elf64_Sym symbols[2];
  char names[sizeof NAMES];
} Placeholder;

static void fill_object(Placeholder *object, MlirStringRef sibling, uint64_t weight_bytes) {
  memset(object, 0, sizeof *object);
  memcpy(&object->header, sibling.data, sizeof object->header);
  object->header.e_shoff = offsetof(Placeholder, sections);
  object->header.e_shnum = SECTION_COUNT;
  object->header.e_shstrndx = SECTION_NAMES;
  // One byte more, so that the symbol lies within its segment even when there are no weights. The
  // manifest is in a section of the same name, so the linker gives both of them bytes in the file.
  object->sections[SECTION_WEIGHTS] = (Elf64_Shdr){.sh_name = NAME_RODATA,
                                                   .sh_type = SHT_NOBITS,
                                                   .sh_flags = SHF_ALLOC,
                                                   .sh_offset = sizeof *object,
                                                   .sh_size = weight_bytes + 1,
                                                   .sh_addralign = ARTIFACT_ALIGNMENT};
  object->sections[SECTION_SYMBOLS] = (Elf64_Shdr){.sh_name = NAME_SYMTAB,
                                                   .sh_type = SHT_SYMTAB,
                                                   .sh_offset = offsetof(Placeholder, symbols),
                                                   .sh_size = sizeof object->symbols,
                                                   .sh_link = SECTION_NAMES,
                                                   .sh_info = 1,
                                                   .sh_addralign = alignof(Elf64_Sym),
                                                   .sh_entsize = sizeof(Elf64_Sym)};
  object->sections[SECTION_NAMES] = (Elf64_Shdr){.sh_name = NAME_STRTAB,
                                                 .sh_type = SHT_STRTAB,
                                                 .sh_offset = offsetof(Placeholder, names),
                                                 .sh_size = sizeof NAMES,
                                                 .sh_addralign = 1};
  object->symbols[1] = (Elf64_Sym){.st_name = NAME_WEIGHTS,
                                   .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_OBJECT),
                                   .st_shndx = SECTION_WEIGHTS,
                                   .st_size = weight_bytes};
  memcpy(object->names, NAMES, sizeof NAMES);
}

// Gaps that are never written read as zeros.
static bool write_at(MlirLocation location, int descriptor, int64_t offset, const void *bytes,
                     size_t size) {
  int code =
      lseek(descriptor, offset, SEEK_SET) < 0 ? errno : descriptor_write(descriptor, bytes, size);
  return !code || ir_error(location, "cannot write the weights: %s", strerror(code));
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

static int entry_count(MlirAttribute entries) {
  return entries.ptr ? (int)mlirArrayAttrGetNumElements(entries) : 0;
}

// Checks the module's list, and gives the end of its last tensor.
static bool measure_weights(MlirOperation module, int64_t *end) {
  MlirLocation location = op_location(module);
  MlirAttribute entries = op_attribute(module, WEIGHTS_ATTRIBUTE);
  *end = 0;
  if (entries.ptr && !mlirAttributeIsAArray(entries))
    return ir_error(location, "'" WEIGHTS_ATTRIBUTE "' must be an array");
  for (int i = 0; i < entry_count(entries); i++) {
    int64_t offset;
    MlirAttribute elements;
    if (!read_entry(mlirArrayAttrGetElement(entries, i), &offset, &elements) || offset < *end)
      return ir_error(location,
                      "entry %d of '" WEIGHTS_ATTRIBUTE "' must have a tensor as its 'value', and "
                      "an i64 'offset' that lies after the entry before it",
                      i);
    *end = offset + shaped_type_bytes(mlirAttributeGetType(elements));
  }
  return true;
}

bool weights_write_placeholder(MlirOperation module, MlirStringRef sibling, int descriptor) {
  int64_t bytes;
  if (!measure_weights(module, &bytes))
    return false;
  Placeholder object;
  fill_object(&object, sibling, (uint64_t)bytes);
  int code = descriptor_write(descriptor, &object, sizeof object);
  return !code || ir_error(op_location(module), "cannot write a temporary file in $TMPDIR: %s",
                           strerror(code));
}

// Where the room starts in the file, or -1 if the file has none of that size.
static int64_t find_room(int descriptor, int64_t bytes) {
  MappedFile file;
  npuc_error_free(file_map_descriptor(descriptor, "the artifact", &file));
  const Elf64_Ehdr *header = (const Elf64_Ehdr *)file.bytes;
  uint64_t address = header ? elf_symbol_address(&file, ARTIFACT_WEIGHTS_SYMBOL) : 0;
  int64_t start = -1;
  for (int i = 0; address && i < header->e_phnum; i++) {
    const Elf64_Phdr *segment = (const Elf64_Phdr *)(file.bytes + header->e_phoff) + i;
    if (segment->p_type == PT_LOAD && address >= segment->p_vaddr &&
        address + (uint64_t)bytes < segment->p_vaddr + segment->p_filesz)
      start = (int64_t)(segment->p_offset + address - segment->p_vaddr);
  }
  file_unmap(&file);
  return start;
}

static bool fill_room(MlirOperation module, int descriptor) {
  MlirLocation location = op_location(module);
  int64_t bytes;
  if (!measure_weights(module, &bytes))
    return false;
  int64_t start = bytes ? find_room(descriptor, bytes) : 0;
  if (start < 0)
    return ir_error(location, "the linker has left no room for the weights; it must be lld 22");
  MlirAttribute entries = op_attribute(module, WEIGHTS_ATTRIBUTE);
  bool succeeded = true;
  for (int i = 0; succeeded && i < entry_count(entries); i++) {
    int64_t offset;
    MlirAttribute elements;
    succeeded = read_entry(mlirArrayAttrGetElement(entries, i), &offset, &elements) &&
                write_tensor(location, descriptor, start + offset, elements);
  }
  return succeeded;
}

bool weights_fill(MlirOperation module, const char *path) {
  int descriptor = open(path, O_RDWR | O_CLOEXEC);
  if (descriptor < 0)
    return ir_error(op_location(module), "cannot write the weights: %s", strerror(errno));
  bool succeeded = fill_room(module, descriptor);
  if (close(descriptor) != 0 && succeeded)
    return ir_error(op_location(module), "cannot write the weights: %s", strerror(errno));
  return succeeded;
}
