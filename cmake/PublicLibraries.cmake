# The libraries that users link. Each shows only the functions of include/npuc.

# npuc_shared_library(NAME ARCHIVE...): the target NAME_shared, which is lib/libNAME.so.
function(npuc_shared_library name)
  set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${name}_shared.c)
  file(CONFIGURE OUTPUT ${source} CONTENT "// All of its code is in the archives.\n")
  add_library(${name}_shared SHARED ${source})
  target_link_libraries(${name}_shared PRIVATE ${ARGN})
  foreach(archive ${ARGN})
    target_link_options(${name}_shared PRIVATE
      LINKER:--whole-archive,$<TARGET_FILE:${archive}>,--no-whole-archive)
  endforeach()
  target_link_options(${name}_shared PRIVATE
    LINKER:--version-script=${exports},--undefined-version,-Bsymbolic-functions)
  set_target_properties(${name}_shared PROPERTIES
    OUTPUT_NAME ${name} SOVERSION ${PROJECT_VERSION_MAJOR} LINK_DEPENDS ${exports}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  # A wheel would hold a copy for each symbolic link.
  if(NOT SKBUILD)
    set_property(TARGET ${name}_shared PROPERTY VERSION ${PROJECT_VERSION})
  endif()
endfunction()

# npuc_static_library(NAME WHOLE ARCHIVE... AS_NEEDED ARCHIVE...): the target NAME_static, which is
# lib/libNAME.a. It holds one object, so that internal names can be local and clash with no program's.
function(npuc_static_library name)
  cmake_parse_arguments(PARSE_ARGV 1 archives "" "" "WHOLE;AS_NEEDED")
  list(TRANSFORM archives_WHOLE REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE whole)
  list(TRANSFORM archives_AS_NEEDED REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE as_needed)
  set(link ${CMAKE_C_COMPILER} -r -nostdlib)
  if(CMAKE_C_COMPILER_TARGET)
    list(APPEND link --target=${CMAKE_C_COMPILER_TARGET} -fuse-ld=lld)
  endif()
  # AddressSanitizer's flag is a common symbol, which cannot be local. Clang's table of addresses
  # would be stale.
  set(hide ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=npuc_*
           --keep-global-symbol=___asan_globals_registered --remove-section=.llvm_addrsig)
  add_custom_command(
    OUTPUT ${name}.o
    COMMAND ${link} -Wl,--whole-archive ${whole} -Wl,--no-whole-archive ${as_needed} -o joined.o
    COMMAND ${hide} joined.o ${name}.o
    DEPENDS ${archives_WHOLE} ${archives_AS_NEEDED}
    VERBATIM)
  add_library(${name}_static STATIC ${name}.o)
  target_link_libraries(${name}_static INTERFACE m pthread ${CMAKE_DL_LIBS})
  set_target_properties(${name}_static PROPERTIES
    OUTPUT_NAME ${name} LINKER_LANGUAGE C ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
endfunction()
