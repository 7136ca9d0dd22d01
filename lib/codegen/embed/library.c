// The archive has two members. One has the kernels, the manifest and the NpucLinkedArtifact; the
// other has the weights.
#include "codegen/embed/library.h"

#include "codegen/codegen.h"
#include "codegen/machine.h"
#include "support/integer.h"

#include <ar.h>
#include <elf.h>
#include <llvm-c/Core.h>
#include <string.h>

// Code reaches its constants by offsets of 32 bits, and the weights may come to lie between them.
static const int64_t most_weight_bytes = 2000000000;

static const char *table_symbol(const Interface *interface) {
  return arena_printf(interface->arena, "%s_artifact", interface->prefix);
}

// No name of C has a dot.
static const char *private_symbol(const Interface *interface, const char *name) {
  return arena_printf(interface->arena, "%s.%s", interface->prefix, name);
}

static LLVMValueRef declare_symbol(LLVMModuleRef module, const char *name) {
  LLVMValueRef symbol = LLVMGetNamedGlobal(module, name);
  if (!symbol)
    symbol = LLVMAddGlobal(module, LLVMInt8TypeInContext(LLVMGetModuleContext(module)), name);
  LLVMSetVisibility(symbol, LLVMHiddenVisibility);
  return symbol;
}

static void define_table(const Interface *interface, LLVMModuleRef module) {
  Arena *arena = interface->arena;
  const NpucModel *model = interface->model;
  const char *manifest = (const char *)model->bare_manifest;
  ArtifactSpan span = model->bare_manifest->kernels;
  LLVMTypeRef pointer = LLVMPointerTypeInContext(LLVMGetModuleContext(module), 0);
  VEC(LLVMValueRef) fields = {0};
  VEC_PUSH(arena, &fields, declare_symbol(module, ARTIFACT_MANIFEST_SYMBOL));
  VEC_PUSH(arena, &fields,
           declare_symbol(module, private_symbol(interface, ARTIFACT_WEIGHTS_SYMBOL)));
  for (uint64_t i = 0; i < span.count; i++) {
    const ArtifactKernel *kernel = (const ArtifactKernel *)(manifest + span.offset) + i;
    VEC_PUSH(arena, &fields,
             kernel->device == ARTIFACT_DEVICE_CPU && kernel->symbol.count
                 ? declare_symbol(module, manifest + kernel->symbol.offset)
                 : LLVMConstPointerNull(pointer));
  }
  LLVMValueRef value = LLVMConstArray2(pointer, fields.items, (uint64_t)fields.count);
  LLVMValueRef table = LLVMAddGlobal(module, LLVMTypeOf(value), table_symbol(interface));
  LLVMSetInitializer(table, value);
  LLVMSetGlobalConstant(table, true);
}

// It is an object of its own, since it would tie all kernels into one piece of work.
static bool add_table(const Interface *interface, const Target *target, CodePieces *objects) {
  LLVMTargetMachineRef machine = machine_create(target);
  LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(machine);
  LLVMContextRef context = LLVMContextCreate();
  LLVMModuleRef module = LLVMModuleCreateWithNameInContext("table", context);
  LLVMSetModuleDataLayout(module, layout);
  machine_prepare_module(target, module);
  define_table(interface, module);
  char *message = NULL;
  LLVMMemoryBufferRef buffer = NULL;
  bool failed =
      LLVMTargetMachineEmitToMemoryBuffer(machine, module, LLVMObjectFile, &message, &buffer);
  if (failed) {
    ir_error(op_location(interface->module), "LLVM failed: %s", message);
  } else {
    size_t size = LLVMGetBufferSize(buffer);
    const char *bytes = arena_copy(interface->arena, LLVMGetBufferStart(buffer), size, 1);
    VEC_PUSH(interface->arena, objects, mlirStringRefCreate(bytes, size));
  }
  LLVMDisposeMessage(message);
  LLVMDisposeMemoryBuffer(buffer);
  LLVMDisposeModule(module);
  LLVMContextDispose(context);
  LLVMDisposeTargetData(layout);
  LLVMDisposeTargetMachine(machine);
  return !failed;
}

// Hides all that the linker's output defines, but for the table, and puts the prefix before it. The
// longer table of names goes to the object's end.
static void make_symbols_private(const Interface *interface, Text *object) {
  const Elf64_Ehdr *header = (const Elf64_Ehdr *)object->bytes;
  Elf64_Shdr *sections = (Elf64_Shdr *)(object->bytes + header->e_shoff), *table = sections;
  while (table->sh_type != SHT_SYMTAB)
    table++;
  Elf64_Shdr *strings = &sections[table->sh_link];
  const char *old_names = object->bytes + strings->sh_offset, *kept = table_symbol(interface);
  Text names = {.arena = interface->arena};
  text_append(&names, old_names, strings->sh_size);
  Elf64_Sym *symbols = (Elf64_Sym *)(object->bytes + table->sh_offset);
  for (size_t i = table->sh_info; i < table->sh_size / sizeof *symbols; i++) {
    const char *name = old_names + symbols[i].st_name;
    if (symbols[i].st_shndx == SHN_UNDEF || strcmp(name, kept) == 0)
      continue;
    name = private_symbol(interface, name);
    symbols[i].st_name = (Elf64_Word)names.length;
    symbols[i].st_other += STV_HIDDEN - ELF64_ST_VISIBILITY(symbols[i].st_other);
    text_append(&names, name, strlen(name) + 1);
  }
  strings->sh_offset = object->length;
  strings->sh_size = names.length;
  text_append(object, names.bytes, names.length);
}

bool library_build(const Interface *interface, const Target *target, const char *const *files,
                   int file_count, Library *library) {
  Arena *arena = interface->arena;
  MlirOperation module = interface->module;
  library->interface = interface;
  if (!weights_of(arena, module, &library->weights))
    return false;
  if (library->weights.bytes > most_weight_bytes)
    return ir_error(op_location(module),
                    "the weights have %" PRId64 " bytes, and a program cannot link more than "
                    "%" PRId64 "; use --emit so",
                    library->weights.bytes, most_weight_bytes);
  CodePieces objects;
  if (!codegen_compile(arena, module, target, CODE_OBJECTS, &objects) ||
      !add_table(interface, target, &objects) ||
      !codegen_link_relocatable(arena, op_context(module), objects, files, file_count,
                                &library->code))
    return false;
  make_symbols_private(interface, &library->code);
  return true;
}

//===--- The archive, in GNU's format ---===//

static void append_member_head(Text *text, const char *name, int64_t bytes) {
  text_printf(text, "%-16s%-12d%-6d%-6d%-8d%-10" PRId64 ARFMAG, name, 0, 0, 0, 644, bytes);
}

static void append_big_endian(Text *text, int64_t number) {
  for (int shift = 24; shift >= 0; shift -= 8)
    text_append(text, &(unsigned char){(unsigned char)(number >> shift)}, 1);
}

static void pad_member(Text *text) { text_append(text, "\n", text->length % 2); }

bool library_write(const Library *library, MlirStringCallback write, void *sink) {
  const Interface *interface = library->interface;
  const char *symbols[] = {table_symbol(interface),
                           private_symbol(interface, ARTIFACT_WEIGHTS_SYMBOL)};
  MlirStringRef code = mlirStringRefCreate(library->code.bytes, library->code.length);
  // The index has a count, and then each symbol's member and each symbol's name.
  int64_t index_bytes =
      (int64_t)((3 * sizeof(uint32_t)) + strlen(symbols[0]) + strlen(symbols[1]) + 2);
  int64_t first = SARMAG + (int64_t)sizeof(struct ar_hdr) + round_up(index_bytes, 2);
  int64_t second = first + (int64_t)sizeof(struct ar_hdr) + round_up((int64_t)code.length, 2);
  int64_t weight_bytes = weights_object_bytes(&library->weights);

  Text text = {.arena = interface->arena};
  text_printf(&text, ARMAG);
  append_member_head(&text, "/", index_bytes);
  append_big_endian(&text, COUNT_OF(symbols));
  append_big_endian(&text, first);
  append_big_endian(&text, second);
  for (int i = 0; i < COUNT_OF(symbols); i++)
    text_append(&text, symbols[i], strlen(symbols[i]) + 1);
  pad_member(&text);
  append_member_head(&text, "code.o/", (int64_t)code.length);
  text_append(&text, code.data, code.length);
  pad_member(&text);
  append_member_head(&text, "weights.o/", weight_bytes);
  write(mlirStringRefCreate(text.bytes, text.length), sink);
  if (!weights_write_object(&library->weights, code, symbols[1], write, sink))
    return false;
  write(mlirStringRefCreate("\n", (size_t)weight_bytes % 2), sink);
  return true;
}
