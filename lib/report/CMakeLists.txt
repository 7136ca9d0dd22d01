npuc_library(npuc_report npuc_passes npuc_runtime)
npuc_embed(npuc_report report_style.inc ${CMAKE_CURRENT_SOURCE_DIR}/style.css)
