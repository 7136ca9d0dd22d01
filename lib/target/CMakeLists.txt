find_package(PkgConfig REQUIRED)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET GLOBAL jansson)

# Each description becomes a row of a C table, so that programs need no data folder.
file(GLOB descriptions CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/targets/*.json)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${descriptions})
set(rows "")
foreach(description ${descriptions})
  get_filename_component(name ${description} NAME_WLE)
  file(READ ${description} digits HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${digits}")
  string(APPEND rows "{\"${name}\", \"${escaped}\"},\n")
endforeach()
file(CONFIGURE OUTPUT builtin_targets.inc CONTENT "@rows@" @ONLY)

npuc_library(npuc_target npuc_support PkgConfig::JANSSON)
target_include_directories(npuc_target PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
