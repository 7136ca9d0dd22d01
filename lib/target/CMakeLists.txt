# What the runtime and the simulator need. It links only the C library.
add_library(npuc_machine STATIC gpu.c keys.c machine.c written.c)
target_link_libraries(npuc_machine PUBLIC npuc_support)
if(CMAKE_CROSSCOMPILING)
  return()
endif()

find_package(PkgConfig REQUIRED)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET GLOBAL jansson)

file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.c)
get_target_property(machine_sources npuc_machine SOURCES)
list(REMOVE_ITEM sources ${machine_sources})
add_library(npuc_target STATIC ${sources})
target_link_libraries(npuc_target PUBLIC npuc_machine PkgConfig::JANSSON)

# Each description becomes a row of a C table, so that programs need no data folder.
file(GLOB descriptions CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/targets/*.json)
npuc_embed(npuc_target builtin_targets.inc ${descriptions})
