npuc_library(npuc_bridge npuc_mlir)
# MLIR's inline code must see the settings that its libraries were built with.
target_compile_definitions(npuc_bridge PRIVATE NDEBUG)
