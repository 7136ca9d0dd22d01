find_package(PkgConfig REQUIRED)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET GLOBAL jansson)

npuc_library(npuc_target npuc_support PkgConfig::JANSSON)

# Each description becomes a row of a C table, so that programs need no data folder.
file(GLOB descriptions CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/targets/*.json)
npuc_embed(npuc_target builtin_targets.inc ${descriptions})
