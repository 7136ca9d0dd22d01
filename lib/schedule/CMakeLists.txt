npuc_library(npuc_schedule npuc_analysis npuc_target npuc_tuning_db)

# Each shipped intrinsic becomes a row of a C table, so that programs need no data folder.
file(GLOB intrinsics CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/intrinsics/*.mlir)
npuc_embed(npuc_schedule builtin_intrinsics.inc ${intrinsics})
