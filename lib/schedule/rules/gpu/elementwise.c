// The rule that suits any stage: neighbouring threads take neighbouring elements, or vectors of
// them, so that a warp's accesses coalesce.
//
//   block
//     thread
//       vectorized lane
#include "schedule/rules/gpu/rules.h"
#include "support/integer.h"

enum { LEAST_WARPS_IN_A_BLOCK = 2 };

// A vector may span axes that every load walks as one.
static int64_t widest_vector(const StageFacts *facts) {
  int rank = facts->domain.spatial_count, last = last_long_axis(facts, rank);
  int64_t width = gpu_vector_width(facts, last, gpu_lanes(facts));
  if (last < 0 || facts->domain.reducer)
    return width;
  int first = contiguous_run_start(facts, last);
  int64_t across = gcd_i64(gpu_extent(facts, first, rank), gpu_lanes(facts));
  for (int i = 0; i < facts->addresses.count; i++) {
    Index address = facts->addresses.items[i];
    if (!uses_axis(facts, address, last))
      continue;
    if (axis_stride(facts, address, last) != 1)
      return width;
    across = gcd_i64(across, address.constant);
    for (int t = 0; t < address.count; t++) {
      bool is_in_run = false;
      for (int axis = first; axis <= last; axis++)
        is_in_run |= address.terms[t].atom == facts->axes.items[axis].terms[0].atom;
      across = is_in_run ? across : gcd_i64(across, address.terms[t].coefficient);
    }
  }
  return first < last ? max_i64(width, across) : width;
}

ElementSizes gpu_element_sizes(const StageFacts *facts) {
  const Gpu *gpu = gpu_of(facts);
  int64_t elements = gpu_extent(facts, 0, facts->domain.spatial_count);
  ElementSizes sizes = {gpu_block_threads(gpu, USUAL_BLOCK_THREADS), widest_vector(facts)};
  int64_t fewest = LEAST_WARPS_IN_A_BLOCK * gpu->warp_size;
  if (elements / sizes.width < gpu->units * fewest)
    sizes.width = 1;
  while (sizes.threads > fewest && elements / sizes.width / sizes.threads < gpu->units)
    sizes.threads /= 2;
  sizes.threads = min_i64(sizes.threads, elements / sizes.width);
  return sizes;
}

ElementSizes gpu_sample_element_sizes(const StageFacts *facts, ElementSizes usual) {
  const Gpu *gpu = gpu_of(facts);
  const char *name = facts->domain.name;
  int64_t width = sample_power(facts->recorder, name, "width", usual.width, 1,
                               facts->domain.reducer ? usual.width : widest_vector(facts));
  int64_t vectors = gpu_extent(facts, 0, facts->domain.spatial_count) / width;
  return (ElementSizes){
      sample_power(facts->recorder, name, "threads", usual.threads, gpu->warp_size,
                   gpu_block_threads(gpu, min_i64(vectors, MOST_SAMPLED_THREADS))),
      width};
}

ElementLoops gpu_spread_elements(StageFacts *facts, ElementSizes sizes) {
  int rank = facts->domain.spatial_count;
  if (!rank)
    return (ElementLoops){0};
  record_loops(facts);
  const char *elements = fuse_axes(facts, 0, rank - 1);
  if (sizes.width > 1) {
    // Apart from the next split, so that the guard of a tail does not depend on the lane.
    NameList vectors = split_loop(facts, elements, sizes.width);
    mark_loop(facts, "vectorize", vectors.items[1]);
    elements = vectors.items[0];
  }
  NameList parts = split_loop(facts, elements, sizes.threads);
  gpu_bind(facts, parts.items[1], "thread.x");
  return (ElementLoops){gpu_bind_blocks(facts, parts.items[0]), parts.items[1]};
}
