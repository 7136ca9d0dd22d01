npuc_library(npuc_plugin npuc_passes npuc_onnx ${CMAKE_DL_LIBS})

# What a program needs in order to load plugins. They call functions that the program itself does
# not, so these archives go in whole.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.list)
target_link_options(npuc_plugin INTERFACE
  LINKER:--dynamic-list=${exports}
  LINKER:--whole-archive,$<TARGET_FILE:npuc_plugin>,${NPUC_LLVM_ROOT}/lib/libMLIRCAPIIR.a,--no-whole-archive)
set_property(TARGET npuc_plugin PROPERTY INTERFACE_LINK_DEPENDS ${exports})
