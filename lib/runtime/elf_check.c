#include "runtime/elf_check.h"

#include "support/file_kind.h"

#include <inttypes.h>
#include <stdalign.h>
#include <string.h>

#if defined(__x86_64__)
enum { HOST_MACHINE = EM_X86_64 };
#elif defined(__aarch64__)
enum { HOST_MACHINE = EM_AARCH64 };
#elif defined(__riscv) && __riscv_xlen == 64
enum { HOST_MACHINE = EM_RISCV };
#else
#error "The runtime needs x86-64, AArch64 or 64-bit RISC-V"
#endif

static const char *machine_name(int machine) {
  switch (machine) {
  case EM_X86_64:
    return "x86-64";
  case EM_AARCH64:
    return "AArch64";
  case EM_RISCV:
    return "RISC-V";
  default:
    return "another architecture";
  }
}

static NpucError *check_within(const MappedFile *file, uint64_t offset, uint64_t bytes) {
  if (offset <= file->size && bytes <= file->size - offset)
    return NULL;
  return error_new("the file is truncated or damaged: it has %zu bytes, and refers to %" PRIu64
                   " at offset %" PRIu64,
                   file->size, bytes, offset);
}

static NpucError *damaged(const char *part) {
  return error_new("the file is damaged: invalid %s", part);
}

static NpucError *check_header(const MappedFile *file, bool must_be_native) {
  if (!file_starts_with(file, ELFMAG))
    return file_explain(
        error_new("not an artifact: it is no shared object; npu-compile makes one from a model"),
        file, FILE_AS_ARTIFACT);
  NpucError *error = check_within(file, 0, sizeof(Elf64_Ehdr));
  if (error)
    return error;
  const Elf64_Ehdr *header = (const Elf64_Ehdr *)file->bytes;
  bool same_format =
      header->e_ident[EI_CLASS] == ELFCLASS64 && header->e_ident[EI_DATA] == ELFDATA2LSB;
  if (!same_format || (must_be_native && header->e_machine != HOST_MACHINE))
    return error_new("the file is for %s and this machine is %s; compile the model with a "
                     "--target that matches, or run it elsewhere with --remote",
                     machine_name(same_format ? header->e_machine : EM_NONE),
                     machine_name(HOST_MACHINE));
  if (header->e_type != ET_DYN)
    return error_new("not an artifact: it is an ELF file, but no shared object");
  if (header->e_phentsize != sizeof(Elf64_Phdr) || header->e_phoff % alignof(Elf64_Phdr))
    return damaged("program header");
  error = check_within(file, header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr));
  // The section headers come last, so this notices a cut anywhere.
  return error
             ? error
             : check_within(file, header->e_shoff, (uint64_t)header->e_shnum * header->e_shentsize);
}

uint64_t elf_bytes_at(ElfSegments segments, uint64_t address, unsigned flag) {
  for (int i = 0; i < segments.count; i++) {
    const Elf64_Phdr *segment = &segments.items[i];
    if (segment->p_type == PT_LOAD && (segment->p_flags & flag) && address >= segment->p_vaddr &&
        address - segment->p_vaddr < segment->p_memsz)
      return segment->p_memsz - (address - segment->p_vaddr);
  }
  return 0;
}

static NpucError *check_dynamic(const MappedFile *file, ElfSegments segments,
                                const Elf64_Phdr *dynamic) {
  if (!dynamic || dynamic->p_offset % alignof(Elf64_Dyn) ||
      elf_bytes_at(segments, dynamic->p_vaddr, PF_R) < dynamic->p_filesz)
    return damaged("dynamic section");
  const Elf64_Dyn *items = (const Elf64_Dyn *)(file->bytes + dynamic->p_offset);
  bool has_symbols = false, has_names = false;
  for (size_t i = 0; i < dynamic->p_filesz / sizeof *items; i++) {
    switch (items[i].d_tag) {
    case DT_NULL:
      return has_symbols && has_names ? NULL : damaged("dynamic section");
    case DT_NEEDED:
    case DT_AUXILIARY:
    case DT_FILTER:
      return error_new("not an artifact: it needs other libraries");
    case DT_INIT:
    case DT_FINI:
    case DT_PREINIT_ARRAY:
    case DT_INIT_ARRAY:
    case DT_FINI_ARRAY:
      return error_new("not an artifact: it has initialisers or finalisers");
    case DT_SYMTAB:
    case DT_STRTAB:
    case DT_HASH:
    case DT_GNU_HASH:
      has_symbols |= items[i].d_tag == DT_SYMTAB;
      has_names |= items[i].d_tag == DT_STRTAB;
      if (!elf_bytes_at(segments, items[i].d_un.d_ptr, PF_R))
        return damaged("symbol table");
      break;
    default:
      break;
    }
  }
  return damaged("dynamic section");
}

static NpucError *check_file(const MappedFile *file, bool must_be_native, ElfSegments *segments) {
  NpucError *error = check_header(file, must_be_native);
  if (error)
    return error;
  const Elf64_Ehdr *header = (const Elf64_Ehdr *)file->bytes;
  *segments = (ElfSegments){(const Elf64_Phdr *)(file->bytes + header->e_phoff), header->e_phnum};
  const Elf64_Phdr *dynamic = NULL;
  uint64_t loaded_end = 0;
  for (int i = 0; i < segments->count; i++) {
    const Elf64_Phdr *segment = &segments->items[i];
    error = check_within(file, segment->p_offset, segment->p_filesz);
    if (error)
      return error;
    if (segment->p_type == PT_INTERP)
      return error_new("not an artifact: it is a program");
    if (segment->p_type == PT_DYNAMIC)
      dynamic = segment;
    if (segment->p_type == PT_LOAD &&
        (segment->p_filesz > segment->p_memsz || segment->p_vaddr < loaded_end ||
         __builtin_add_overflow(segment->p_vaddr, segment->p_memsz, &loaded_end)))
      return damaged("segment");
  }
  return check_dynamic(file, *segments, dynamic);
}

NpucError *elf_check(const MappedFile *file, ElfSegments *segments) {
  return check_file(file, true, segments);
}

NpucError *elf_check_foreign(const MappedFile *file, ElfSegments *segments) {
  return check_file(file, false, segments);
}

static bool section_is_whole(const MappedFile *file, const Elf64_Shdr *section) {
  return section->sh_offset <= file->size && section->sh_size <= file->size - section->sh_offset;
}

static uint64_t find_symbol(const MappedFile *file, const Elf64_Shdr *table,
                            const Elf64_Shdr *names, const char *name) {
  if (!section_is_whole(file, table) || !section_is_whole(file, names) ||
      table->sh_offset % alignof(Elf64_Sym))
    return 0;
  const Elf64_Sym *symbols = (const Elf64_Sym *)(file->bytes + table->sh_offset);
  size_t size = strlen(name) + 1;
  for (size_t i = 0; i < table->sh_size / sizeof *symbols; i++)
    if (symbols[i].st_shndx != SHN_UNDEF && symbols[i].st_name + size <= names->sh_size &&
        memcmp(file->bytes + names->sh_offset + symbols[i].st_name, name, size) == 0)
      return symbols[i].st_value;
  return 0;
}

uint64_t elf_symbol_address(const MappedFile *file, const char *name) {
  const Elf64_Ehdr *header = (const Elf64_Ehdr *)file->bytes;
  if (header->e_shentsize != sizeof(Elf64_Shdr) || header->e_shoff % alignof(Elf64_Shdr))
    return 0;
  const Elf64_Shdr *sections = (const Elf64_Shdr *)(file->bytes + header->e_shoff);
  for (int i = 0; i < header->e_shnum; i++)
    if (sections[i].sh_type == SHT_DYNSYM && sections[i].sh_link < header->e_shnum)
      return find_symbol(file, &sections[i], &sections[sections[i].sh_link], name);
  return 0;
}

NpucError *elf_check_library(const MappedFile *file) {
  if (!file_starts_with(file, ELFMAG))
    return error_new("it is no shared library");
  NpucError *error = check_within(file, 0, sizeof(Elf64_Ehdr));
  const Elf64_Ehdr *header = (const Elf64_Ehdr *)file->bytes;
  if (error || header->e_ident[EI_CLASS] != ELFCLASS64)
    return error;
  return check_within(file, header->e_shoff, (uint64_t)header->e_shnum * header->e_shentsize);
}
