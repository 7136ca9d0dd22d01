// --npu-allocate gives an address to each buffer of a stream that has none.
//
//   %a = npu.alloc : memref<256xi8, "weight">   ->   %a = npu.alloc at 4096 : memref<...>
//
// SRAM is handed out a layer at a time. Reusing an address makes an instruction wait for the
// address's last user, so a layer's buffers are kept apart where they can be, and those that are
// needed first go where the layer before has finished first.
#include "passes/npu/streams.h"
#include "passes/passes.h"
#include "support/integer.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

// The search for the best addresses takes the fourth power of this.
enum { MOST_SEARCHED_BUFFERS = 24, MOST_LISTED_BUFFERS = 12 };

typedef struct {
  MlirValue value;
  Memory memory;
  int64_t bytes;   // rounded up
  int64_t address; // -1 until it has one
  int number;      // in the order of the text
  int first, last; // the positions of its uses; `last` is -1 when it has none
  int first_layer, last_layer;
} Tenant;

typedef VEC(Tenant *) Tenants;

typedef struct {
  MlirOperation marker; // null for what comes before the first
  int start;
  Tenants born[MEMORY_COUNT]; // those that need an address, by their first use
} LayerSpan;

typedef struct {
  Arena *arena;
  const Machine *machine;
  MlirOperation stream;
  bool may_reuse;
  Tenants all, placed[MEMORY_COUNT];
  VEC(LayerSpan) layers;
} Allocator;

static int64_t end_of(const Tenant *tenant) { return tenant->address + tenant->bytes; }

static int compare_numbers(int64_t a, int64_t b) { return (a > b) - (a < b); }

static int by_address(const void *left, const void *right) {
  const Tenant *a = *(Tenant *const *)left, *b = *(Tenant *const *)right;
  return a->address != b->address ? compare_numbers(a->address, b->address) : a->number - b->number;
}

static int largest_first(const void *left, const void *right) {
  const Tenant *a = *(Tenant *const *)left, *b = *(Tenant *const *)right;
  return a->bytes != b->bytes ? compare_numbers(b->bytes, a->bytes) : a->number - b->number;
}

static void sort(Tenants tenants, int (*compare)(const void *, const void *)) {
  if (tenants.count)
    qsort((void *)tenants.items, (size_t)tenants.count, sizeof(Tenant *), compare);
}

// Replaces what `to` holds.
static void assign(Arena *arena, Tenants *to, Tenants from) {
  to->count = 0;
  for (int i = 0; i < from.count; i++)
    VEC_PUSH(arena, to, from.items[i]);
}

// The lowest address with room that no obstacle takes. Sorts the obstacles.
static int64_t first_fit(Tenants obstacles, int64_t bytes) {
  sort(obstacles, by_address);
  int64_t address = 0;
  for (int i = 0; i < obstacles.count && obstacles.items[i]->address < address + bytes; i++)
    address = max_i64(address, end_of(obstacles.items[i]));
  return address;
}

// Replaces `found` by those of `tenants` that live at some position from `first` to `last`.
static void find_live(Arena *arena, Tenants tenants, int first, int last, Tenants *found) {
  found->count = 0;
  for (int i = 0; i < tenants.count; i++)
    if (tenants.items[i]->first <= last && tenants.items[i]->last >= first)
      VEC_PUSH(arena, found, tenants.items[i]);
}

//===--- Live ranges ---===//

static Tenant *add_tenant(Allocator *a, Map *tenants, MlirValue buffer) {
  Tenant *tenant = ARENA_NEW(a->arena, Tenant, 1);
  Memory memory = npu_memory(buffer);
  *tenant =
      (Tenant){buffer,
               memory,
               round_up(shaped_type_bytes(value_type(buffer)), npu_granule(a->machine, memory)),
               npu_address(buffer),
               a->all.count,
               .last = -1};
  map_put(a->arena, tenants, buffer.ptr, tenant);
  VEC_PUSH(a->arena, &a->all, tenant);
  if (tenant->address >= 0)
    VEC_PUSH(a->arena, &a->placed[memory], tenant);
  return tenant;
}

static void note_use(Allocator *a, Tenant *tenant, int position) {
  int layer = a->layers.count - 1;
  if (tenant->last < 0) {
    tenant->first = position;
    tenant->first_layer = layer;
    if (tenant->address < 0)
      VEC_PUSH(a->arena, &a->layers.items[layer].born[tenant->memory], tenant);
  }
  tenant->last = position;
  tenant->last_layer = layer;
}

static void keep_throughout(Tenant *tenant) {
  tenant->first = 0;
  tenant->last = INT_MAX;
}

static void find_live_ranges(Allocator *a) {
  Map tenants = {0};
  VEC_PUSH(a->arena, &a->layers, (LayerSpan){0});
  for (int i = 0; i < op_argument_count(a->stream); i++)
    note_use(a, add_tenant(a, &tenants, op_argument(a->stream, i)), 0);
  int position = 0;
  FOR_EACH_OP (op, op_body(a->stream)) {
    position++;
    if (op_result_count(op))
      add_tenant(a, &tenants, op_result(op, 0));
    else if (!op_operand_count(op) && op_is(op, "npu.layer"))
      VEC_PUSH(a->arena, &a->layers, (LayerSpan){.marker = op, .start = position});
    for (int i = 0; i < op_operand_count(op); i++)
      note_use(a, map_get(&tenants, op_operand(op, i).ptr), position);
  }
  for (int i = 0; i < a->all.count; i++) {
    Tenant *tenant = a->all.items[i];
    if (tenant->last < 0)
      continue;
    // The layer after a tensor's last reader overlaps with that reader in time.
    int later = tenant->last_layer + 2;
    if (!a->may_reuse || mlirValueIsABlockArgument(tenant->value))
      keep_throughout(tenant);
    else if (tenant->memory == MEMORY_DRAM)
      tenant->last = later < a->layers.count ? a->layers.items[later].start : INT_MAX;
  }
}

//===--- A layer whose buffers fit side by side ---===//

typedef struct {
  Arena *arena;
  int64_t capacity;
  Tenants recent; // of the layer before, which are dead but may still be in use
  Tenants fixed;  // what lives on from earlier layers, and what this one has settled
  Tenants obstacles, waiting;
} Packer;

// Places `tenants` around the fixed ones, and returns whether they fit.
static bool pack(Packer *p, Tenants tenants) {
  assign(p->arena, &p->obstacles, p->fixed);
  assign(p->arena, &p->waiting, tenants);
  sort(p->waiting, largest_first);
  for (int i = 0; i < p->waiting.count; i++) {
    Tenant *tenant = p->waiting.items[i];
    tenant->address = first_fit(p->obstacles, tenant->bytes);
    if (end_of(tenant) > p->capacity)
      return false;
    VEC_PUSH(p->arena, &p->obstacles, tenant);
  }
  return true;
}

static bool overlaps(const Tenant *other, int64_t address, int64_t bytes) {
  return other->address < address + bytes && address < end_of(other);
}

// Lower is better; INT64_MAX for an address that is not free. What counts is when its last user
// comes, and then that it leaves no gap.
static int64_t cost_at(const Packer *p, int64_t address, int64_t bytes) {
  if (address < 0 || address + bytes > p->capacity)
    return INT64_MAX;
  bool is_snug = address == 0 || address + bytes == p->capacity;
  for (int i = 0; i < p->fixed.count; i++) {
    const Tenant *other = p->fixed.items[i];
    if (overlaps(other, address, bytes))
      return INT64_MAX;
    is_snug |= end_of(other) == address || other->address == address + bytes;
  }
  int64_t busy_until = 0;
  for (int i = 0; i < p->recent.count; i++)
    if (overlaps(p->recent.items[i], address, bytes))
      busy_until = max_i64(busy_until, p->recent.items[i]->last);
  return (2 * busy_until) + !is_snug;
}

// Moves the first of `rest`, which are all placed, if the others then still fit.
static void try_address(Packer *p, Tenants rest, int64_t address) {
  Tenant *tenant = rest.items[0];
  if (cost_at(p, address, tenant->bytes) >= cost_at(p, tenant->address, tenant->bytes))
    return;
  int64_t before[MOST_SEARCHED_BUFFERS] = {0};
  for (int i = 0; i < rest.count; i++)
    before[i] = rest.items[i]->address;
  tenant->address = address;
  VEC_PUSH(p->arena, &p->fixed, tenant);
  if (!pack(p, (Tenants){.items = rest.items + 1, .count = rest.count - 1}))
    for (int i = 0; i < rest.count; i++)
      rest.items[i]->address = before[i];
  p->fixed.count--;
}

static void try_beside(Packer *p, Tenants rest, const Tenants *neighbours) {
  int64_t bytes = rest.items[0]->bytes;
  for (int i = 0; i < neighbours->count; i++) {
    try_address(p, rest, end_of(neighbours->items[i]));
    try_address(p, rest, neighbours->items[i]->address - bytes);
  }
}

static void improve(Packer *p, Tenants born) {
  for (int i = 0; i < born.count; i++) {
    Tenants rest = {.items = born.items + i, .count = born.count - i};
    try_address(p, rest, 0);
    try_address(p, rest, p->capacity - born.items[i]->bytes);
    try_beside(p, rest, &p->fixed);
    try_beside(p, rest, &p->recent);
    VEC_PUSH(p->arena, &p->fixed, born.items[i]);
  }
}

static bool place_apart(Allocator *a, int layer, Memory memory) {
  Tenants born = a->layers.items[layer].born[memory];
  int64_t granule = npu_granule(a->machine, memory);
  Packer p = {.arena = a->arena, .capacity = a->machine->sram_bytes[memory] / granule * granule};
  int first = born.items[0]->first, last = first;
  for (int i = 0; i < born.count; i++)
    last = born.items[i]->last > last ? born.items[i]->last : last;
  find_live(a->arena, a->placed[memory], first, last, &p.fixed);
  find_live(a->arena, a->placed[memory], layer ? a->layers.items[layer - 1].start : 0, first - 1,
            &p.recent);
  if (!pack(&p, born))
    return false;
  if (born.count <= MOST_SEARCHED_BUFFERS)
    improve(&p, born);
  for (int i = 0; i < born.count; i++)
    VEC_PUSH(a->arena, &a->placed[memory], born.items[i]);
  return true;
}

//===--- Any other ---===//

static const char *layer_label(const Allocator *a, MlirOperation marker) {
  if (!marker.ptr)
    return arena_printf(a->arena, "@%s", function_name(a->stream));
  const char *nodes = location_names(a->arena, op_location(marker));
  return arena_printf(a->arena, "layer '%s'", *nodes ? nodes : op_string(marker, "name"));
}

static bool report_no_room(const Allocator *a, MlirOperation marker, const Tenant *tenant,
                           Tenants others) {
  Text list = {.arena = a->arena};
  for (int i = 0; i < others.count && i < MOST_LISTED_BUFFERS; i++)
    text_printf(&list, "%s%s (%" PRId64 ")", i ? ", " : " beside ",
                npu_buffer_label(a->arena, others.items[i]->value), others.items[i]->bytes);
  if (others.count > MOST_LISTED_BUFFERS)
    text_printf(&list, " and %d more", others.count - MOST_LISTED_BUFFERS);
  return ir_error(op_location(marker.ptr ? marker : a->stream),
                  "%s does not fit in SRAM: there is no room for %s (%" PRId64
                  " bytes)%s, and the machine's sram.%s_bytes is %" PRId64 "%s",
                  layer_label(a, marker), npu_buffer_label(a->arena, tenant->value), tenant->bytes,
                  text_string(&list), memory_name(tenant->memory),
                  a->machine->sram_bytes[tenant->memory],
                  a->may_reuse ? "" : "; a stream with its own tokens reuses no address unasked");
}

static bool place_by_live_ranges(Allocator *a, const LayerSpan *layer, Memory memory) {
  Tenants born = layer->born[memory], live = {0};
  if (memory != MEMORY_DRAM)
    sort(born, largest_first);
  for (int i = 0; i < born.count; i++) {
    Tenant *tenant = born.items[i];
    find_live(a->arena, a->placed[memory], tenant->first, tenant->last, &live);
    tenant->address = first_fit(live, tenant->bytes);
    if (memory != MEMORY_DRAM && end_of(tenant) > a->machine->sram_bytes[memory])
      return report_no_room(a, layer->marker, tenant, live);
    if (end_of(tenant) > MAX_ELEMENTS)
      return op_error(a->stream, "needs more than 2^40 bytes of DRAM");
    VEC_PUSH(a->arena, &a->placed[memory], tenant);
  }
  return true;
}

static void write_addresses(const Allocator *a) {
  MlirContext context = op_context(a->stream);
  int arguments = op_argument_count(a->stream);
  MlirAttribute *dictionaries = ARENA_NEW(a->arena, MlirAttribute, arguments);
  for (int i = 0; i < a->all.count; i++) {
    const Tenant *tenant = a->all.items[i];
    MlirAttribute address = int_attribute(context, tenant->address);
    if (i < arguments)
      dictionaries[i] = dictionary_with(context, function_dictionary(a->stream, "arg_attrs", i),
                                        ADDRESS_ATTRIBUTE, address);
    else if (tenant->address >= 0)
      op_set_attribute(value_owner(tenant->value), "address", address);
    else
      mlirOperationDestroy(value_owner(tenant->value));
  }
  function_set_dictionaries(a->stream, "arg_attrs", dictionaries, arguments);
}

static bool allocate(Builder *b, MlirOperation stream, const Machine *machine) {
  // Tokens that were written by hand cannot know which buffers will share an address.
  Allocator a = {b->arena, machine, stream, .may_reuse = !stream_has_tokens(stream)};
  find_live_ranges(&a);
  for (int layer = 0; layer < a.layers.count; layer++)
    for (Memory memory = MEMORY_DRAM; memory < MEMORY_COUNT; memory++) {
      const LayerSpan *span = &a.layers.items[layer];
      if (!span->born[memory].count || (memory != MEMORY_DRAM && place_apart(&a, layer, memory)))
        continue;
      if (!place_by_live_ranges(&a, span, memory))
        return false;
    }
  write_addresses(&a);
  return true;
}

static bool run(PassRun *run) { return pass_each_stream(run, allocate); }

const PassDef npu_allocate_pass = {
    .name = "npu-allocate",
    .summary = "Gives the buffers of each stream their addresses in SRAM and DRAM.",
    .run = run,
};
