#include "codegen/weights.h"

#include "codegen/codegen.h"
#include "ir/constant.h"
#include "runtime/artifact_format.h"
#include "runtime/elf_check.h"
#include "support/file.h"
#include "support/integer.h"

#include <assert.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdalign.h>
#include <string.h>
#include <unistd.h>

enum { SECTION_WEIGHTS = 1, SECTION_SYMBOLS, SECTION_NAMES, SECTION_STACK, SECTION_COUNT };
enum { SPLAT_BLOCK_BYTES = 1 << 14 };

// The one string table, and where each string starts in it. The symbol's name follows.
#define NAMES "\0.rodata\0.symtab\0.strtab\0.note.GNU-stack"
enum { NAME_RODATA = 1, NAME_SYMTAB = 9, NAME_STRTAB = 17, NAME_STACK = 25 };

// An object, up to where its weights begin.
typedef struct {
  alignas(ARTIFACT_ALIGNMENT) Elf64_Ehdr header;
  Elf64_Shdr sections[SECTION_COUNT];
  Elf64_Sym symbols[2];
  char names[sizeof NAMES + LONGEST_WEIGHTS_SYMBOL + 1];
} ObjectHead;

static void fill_head(ObjectHead *object, MlirStringRef sibling, const char *symbol,
                      uint64_t weight_bytes) {
  assert(strlen(symbol) <= LONGEST_WEIGHTS_SYMBOL);
  memset(object, 0, sizeof *object);
  memcpy(&object->header, sibling.data, sizeof object->header);
  object->header.e_shoff = offsetof(ObjectHead, sections);
  object->header.e_shnum = SECTION_COUNT;
  object->header.e_shstrndx = SECTION_NAMES;
  object->sections[SECTION_WEIGHTS] = (Elf64_Shdr){.sh_name = NAME_RODATA,
                                                   .sh_type = SHT_PROGBITS,
                                                   .sh_flags = SHF_ALLOC,
                                                   .sh_offset = sizeof *object,
                                                   .sh_size = weight_bytes,
                                                   .sh_addralign = ARTIFACT_ALIGNMENT};
  object->sections[SECTION_SYMBOLS] = (Elf64_Shdr){.sh_name = NAME_SYMTAB,
                                                   .sh_type = SHT_SYMTAB,
                                                   .sh_offset = offsetof(ObjectHead, symbols),
                                                   .sh_size = sizeof object->symbols,
                                                   .sh_link = SECTION_NAMES,
                                                   .sh_info = 1,
                                                   .sh_addralign = alignof(Elf64_Sym),
                                                   .sh_entsize = sizeof(Elf64_Sym)};
  object->sections[SECTION_NAMES] = (Elf64_Shdr){.sh_name = NAME_STRTAB,
                                                 .sh_type = SHT_STRTAB,
                                                 .sh_offset = offsetof(ObjectHead, names),
                                                 .sh_size = sizeof object->names,
                                                 .sh_addralign = 1};
  // Without it, GNU's linker makes the program's stack executable.
  object->sections[SECTION_STACK] = (Elf64_Shdr){.sh_name = NAME_STACK,
                                                 .sh_type = SHT_PROGBITS,
                                                 .sh_offset = sizeof *object,
                                                 .sh_addralign = 1};
  object->symbols[1] = (Elf64_Sym){.st_name = sizeof NAMES,
                                   .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_OBJECT),
                                   .st_shndx = SECTION_WEIGHTS,
                                   .st_size = weight_bytes};
  memcpy(object->names, NAMES, sizeof NAMES);
  memcpy(object->names + sizeof NAMES, symbol, strlen(symbol) + 1);
}

static bool write_tensor(MlirLocation location, MlirAttribute elements, MlirStringCallback write,
                         void *sink) {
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
    write(mlirStringRefCreate(bytes.data, (size_t)min_i64(size - at, (int64_t)bytes.length)), sink);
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

bool weights_of(Arena *arena, MlirOperation module, Weights *weights) {
  *weights = (Weights){.location = op_location(module)};
  MlirAttribute entries = op_attribute(module, WEIGHTS_ATTRIBUTE);
  if (entries.ptr && !mlirAttributeIsAArray(entries))
    return ir_error(weights->location, "'" WEIGHTS_ATTRIBUTE "' must be an array");
  for (int i = 0; entries.ptr && i < mlirArrayAttrGetNumElements(entries); i++) {
    Weight weight;
    if (!read_entry(mlirArrayAttrGetElement(entries, i), &weight.offset, &weight.elements) ||
        weight.offset < weights->bytes)
      return ir_error(weights->location,
                      "entry %d of '" WEIGHTS_ATTRIBUTE "' must have a tensor as its 'value', and "
                      "an i64 'offset' that lies after the entry before it",
                      i);
    weights->bytes = weight.offset + shaped_type_bytes(mlirAttributeGetType(weight.elements));
    VEC_PUSH(arena, &weights->tensors, weight);
  }
  return true;
}

int64_t weights_object_bytes(const Weights *weights) {
  return (int64_t)sizeof(ObjectHead) + weights->bytes;
}

bool weights_write_object(const Weights *weights, MlirStringRef sibling, const char *symbol,
                          MlirStringCallback write, void *sink) {
  static const char zeros[ARTIFACT_ALIGNMENT] = {0};
  ObjectHead head;
  fill_head(&head, sibling, symbol, (uint64_t)weights->bytes);
  head.symbols[1].st_other = STV_HIDDEN;
  write(mlirStringRefCreate((const char *)&head, sizeof head), sink);
  int64_t at = 0;
  for (int i = 0; i < weights->tensors.count; i++) {
    Weight weight = weights->tensors.items[i];
    for (; at < weight.offset; at += ARTIFACT_ALIGNMENT)
      write(mlirStringRefCreate(zeros, (size_t)min_i64(weight.offset - at, ARTIFACT_ALIGNMENT)),
            sink);
    if (!write_tensor(weights->location, weight.elements, write, sink))
      return false;
    at = weight.offset + shaped_type_bytes(mlirAttributeGetType(weight.elements));
  }
  return true;
}

bool weights_write_placeholder(MlirOperation module, MlirStringRef sibling, int descriptor) {
  Arena arena = {0};
  Weights weights;
  bool is_valid = weights_of(&arena, module, &weights);
  arena_free(&arena);
  if (!is_valid)
    return false;
  ObjectHead object;
  fill_head(&object, sibling, ARTIFACT_WEIGHTS_SYMBOL, (uint64_t)weights.bytes);
  // One byte more, so that the symbol lies within its segment even when there are no weights. The
  // manifest is in a section of the same name, so the linker gives both of them bytes in the file.
  object.sections[SECTION_WEIGHTS].sh_type = SHT_NOBITS;
  object.sections[SECTION_WEIGHTS].sh_size++;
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

typedef struct {
  int descriptor;
  int failure; // the errno value of the first call that failed
} Room;

static void write_into_room(MlirStringRef piece, void *data) {
  Room *room = data;
  if (!room->failure)
    room->failure = descriptor_write(room->descriptor, piece.data, piece.length);
}

// Gaps that are never written read as zeros.
static bool fill_room(const Weights *weights, Room *room) {
  int64_t start = weights->bytes ? find_room(room->descriptor, weights->bytes) : 0;
  if (start < 0)
    return ir_error(weights->location,
                    "the linker has left no room for the weights; it must be lld 22");
  for (int i = 0; !room->failure && i < weights->tensors.count; i++) {
    Weight weight = weights->tensors.items[i];
    if (lseek(room->descriptor, start + weight.offset, SEEK_SET) < 0)
      room->failure = errno;
    else if (!write_tensor(weights->location, weight.elements, write_into_room, room))
      return false;
  }
  return true;
}

bool weights_fill(MlirOperation module, const char *path) {
  Room room = {.descriptor = open(path, O_RDWR | O_CLOEXEC)};
  if (room.descriptor < 0)
    return ir_error(op_location(module), "cannot write the weights: %s", strerror(errno));
  Arena arena = {0};
  Weights weights;
  bool succeeded = weights_of(&arena, module, &weights) && fill_room(&weights, &room);
  arena_free(&arena);
  if (close(room.descriptor) != 0 && !room.failure)
    room.failure = errno;
  return succeeded &&
         (!room.failure ||
          ir_error(op_location(module), "cannot write the weights: %s", strerror(room.failure)));
}
