# Sets `version` to the release that include/npuc/version.h states.
block(PROPAGATE version)
  set(header ${CMAKE_CURRENT_SOURCE_DIR}/include/npuc/version.h)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
  file(STRINGS ${header} lines REGEX "^#define NPUC_VERSION_(MAJOR|MINOR|PATCH) ")
  string(REGEX MATCHALL "[0-9]+" numbers "${lines}")
  list(JOIN numbers . version)
endblock()
