# Compiler flags, and the two functions that declare every library and program.

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

set(CMAKE_C_STANDARD 17)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/archives)

# Assertions guard invariants whose breach would be a wrong answer, so releases keep them.
set(CMAKE_C_FLAGS_RELEASE "-O2")

add_compile_definitions(_GNU_SOURCE NPUC_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -ffp-contract=off)
# Assertions name their files, and what is installed must not depend on where it was built.
add_compile_options(-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/= -fmacro-prefix-map=${PROJECT_BINARY_DIR}/=)
if(NPUC_WERROR)
  add_compile_options(-Werror)
endif()
if(NPUC_FUZZ)
  set(NPUC_SANITIZE address,undefined)
endif()
if(NPUC_SANITIZE)
  add_compile_options(-fsanitize=${NPUC_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer -g)
  add_link_options(-fsanitize=${NPUC_SANITIZE})
endif()
if(NPUC_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link -O1 -gline-tables-only)
endif()

include_directories(${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/lib ${PROJECT_SOURCE_DIR})

# npuc_library(NAME DEPENDENCY...): a static library of the sources in and below this folder.
function(npuc_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c *.cpp)
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC ${ARGN})
endfunction()

# npuc_program(NAME DEPENDENCY...): a program of the sources in this folder.
function(npuc_program name)
  file(GLOB sources CONFIGURE_DEPENDS *.c)
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE ${ARGN})
endfunction()

# npuc_embed(TARGET HEADER FILE...): a header for the target with a row {"name", "text"} for each file.
function(npuc_embed target header)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  set(rows "")
  foreach(path ${ARGN})
    get_filename_component(name ${path} NAME_WLE)
    file(READ ${path} digits HEX)
    string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${digits}")
    string(APPEND rows "{\"${name}\", \"${escaped}\"},\n")
  endforeach()
  file(CONFIGURE OUTPUT ${header} CONTENT "@rows@" @ONLY)
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
endfunction()
