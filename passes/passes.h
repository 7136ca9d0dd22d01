// The list of passes. Each is defined in a file of its own; pipelines.c gives their order.
#pragma once

#include "ir/pass.h"

// clang-format off
#define FOR_EACH_PASS(X) \
  X(set_target_pass) \
  /* front ends */ \
  X(convert_tosa_to_graph_pass) \
  X(convert_linalg_to_graph_pass) \
  X(convert_linalg_to_te_pass) \
  /* graph */ \
  X(graph_lower_quantized_pass) \
  X(graph_simplify_pass) \
  X(graph_fold_batch_norm_pass) \
  X(graph_move_views_pass) \
  X(graph_fold_constants_pass) \
  X(graph_remove_dead_code_pass) \
  X(graph_round_once_pass) \
  X(graph_partition_pass) \
  X(graph_legalize_npu_pass) \
  X(graph_split_conv_transpose_pass) \
  X(graph_pack_integers_pass) \
  X(graph_sink_concat_pass) \
  X(graph_transform_layout_pass) \
  X(graph_use_winograd_pass) \
  X(graph_scale_weights_pass) \
  X(graph_use_bf16_pass) \
  X(graph_narrow_products_pass) \
  X(graph_fuse_pass) \
  X(graph_split_batch_pass) \
  X(convert_graph_to_te_pass) \
  /* te */ \
  X(te_fix_dims_pass) \
  X(te_check_reducers_pass) \
  X(te_fold_constants_pass) \
  X(te_deduplicate_kernels_pass) \
  X(expand_math_pass) \
  X(load_intrinsics_pass) \
  /* loop */ \
  X(te_to_loop_pass) \
  X(load_tuning_pass) \
  X(apply_tuning_pass) \
  X(sample_schedule_pass) \
  X(default_schedule_pass) \
  X(apply_schedule_pass) \
  X(tile_pass) \
  X(tensorize_pass) \
  X(outline_kernels_pass) \
  X(insert_prefetches_pass) \
  X(collapse_parallel_pass) \
  X(lower_stages_pass) \
  X(infer_bounds_pass) \
  X(align_storage_pass) \
  X(double_buffer_pass) \
  X(inject_virtual_threads_pass) \
  X(loop_to_npu_pass) \
  X(plan_memory_pass) \
  X(loop_to_manifest_pass) \
  X(flatten_buffers_pass) \
  X(lower_intrinsics_pass) \
  X(specialize_pass) \
  X(vectorize_pass) \
  X(loop_to_scf_pass) \
  /* npu */ \
  X(npu_check_reads_pass) \
  X(npu_legalize_pass) \
  X(npu_allocate_pass) \
  X(npu_place_tokens_pass) \
  X(npu_encode_pass) \
  X(spread_fragments_pass) \
  X(gpu_lower_reductions_pass) \
  X(gpu_map_threads_pass) \
  X(gpu_delay_stores_pass) \
  X(gpu_promote_partials_pass) \
  X(gpu_plan_memory_pass) \
  X(insert_barriers_pass) \
  X(gpu_split_modules_pass) \
  X(gpu_encode_pass) \
  /* end */
// clang-format on

#define DECLARE_PASS(name) extern const PassDef name;
FOR_EACH_PASS(DECLARE_PASS)
