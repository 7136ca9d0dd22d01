# What `cmake --install` writes. The components are runtime, compiler, which needs it, and manual.

set(CMAKE_INSTALL_LIBDIR lib CACHE STRING "Where libraries are installed")
include(GNUInstallDirs)

set(device_programs npu-rpc npu-run)
if(TARGET npu-sim)
  list(APPEND device_programs npu-sim)
endif()
set(compiler_programs npu-check npu-compile npu-lsp-server npu-opt npu-tune)
if(TARGET npuc_shared)
  # libMLIR is not on the loader's path. None of these links a shared library of ours, so one path
  # serves in the build and in any prefix.
  set_property(TARGET npuc_shared ${compiler_programs} APPEND PROPERTY INSTALL_RPATH
                                                                       ${NPUC_LLVM_ROOT}/lib)
  set_property(TARGET npuc_shared ${compiler_programs} PROPERTY BUILD_WITH_INSTALL_RPATH ON)
endif()

if(SKBUILD)
  # The prefix is the Python package's folder. npu-tune and the library find npu-rpc in its bin.
  install(TARGETS ${device_programs} DESTINATION ${SKBUILD_SCRIPTS_DIR})
  install(TARGETS ${compiler_programs} npu-rpc DESTINATION bin)
  install(TARGETS npuc_shared npuc_runtime_shared LIBRARY DESTINATION lib NAMELINK_SKIP)
  install(DIRECTORY include/npuc DESTINATION include)
  return()
endif()

include(CMakePackageConfigHelpers)
set(staging ${PROJECT_BINARY_DIR}/install)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/npuc)

# npuc_install_pkg_config(NAME COMPONENT): NAME.pc, whose paths are relative to itself.
function(npuc_install_pkg_config name component)
  file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
                                ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(cmake/${name}.pc.in ${staging}/${name}.pc @ONLY)
  install(FILES ${staging}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig
          COMPONENT ${component})
endfunction()

add_library(headers INTERFACE)
set_property(TARGET npuc_runtime_shared PROPERTY EXPORT_NAME runtime)
set_property(TARGET npuc_runtime_static PROPERTY EXPORT_NAME runtime_static)
install(TARGETS headers npuc_runtime_shared npuc_runtime_static EXPORT npucRuntime
        COMPONENT runtime INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS ${device_programs} COMPONENT runtime)
install(DIRECTORY include/npuc TYPE INCLUDE COMPONENT runtime)
install(EXPORT npucRuntime NAMESPACE npuc:: DESTINATION ${package_folder} COMPONENT runtime)
npuc_install_pkg_config(npuc-runtime runtime)

write_basic_package_version_file(${staging}/npucConfigVersion.cmake COMPATIBILITY SameMajorVersion)
configure_file(cmake/npucConfig.cmake.in ${staging}/npucConfig.cmake @ONLY)
install(FILES ${staging}/npucConfig.cmake ${staging}/npucConfigVersion.cmake
        DESTINATION ${package_folder} COMPONENT runtime)

if(TARGET npuc_shared)
  set_property(TARGET npuc_shared PROPERTY EXPORT_NAME compiler)
  install(TARGETS npuc_shared EXPORT npucCompiler
          COMPONENT compiler INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(TARGETS ${compiler_programs} COMPONENT compiler)
  install(EXPORT npucCompiler NAMESPACE npuc:: DESTINATION ${package_folder} COMPONENT compiler)
  npuc_install_pkg_config(npuc compiler)

  # The programs have the targets and intrinsics built in: these copies are for reading. The
  # ResNet example's `run` builds npuc, and so works only in a checkout.
  install(DIRECTORY examples intrinsics targets DESTINATION ${CMAKE_INSTALL_DATADIR}/npuc
          USE_SOURCE_PERMISSIONS COMPONENT manual
          PATTERN __pycache__ EXCLUDE PATTERN build EXCLUDE REGEX "/resnet18/run$" EXCLUDE)
  install(DIRECTORY docs TYPE DOC COMPONENT manual)
  install(FILES README.md TYPE DOC COMPONENT manual)

  # The files to which the manual sends a user. Its links to other sources are for contributors.
  foreach(file bench/README.md bench/quantize.py lib/runtime/artifact_format.h lib/runtime/job.h
               lib/support/cpu_features.c test/python/onnx_known_failures.txt)
    cmake_path(GET file PARENT_PATH folder)
    install(FILES ${file} DESTINATION ${CMAKE_INSTALL_DOCDIR}/${folder} COMPONENT manual)
  endforeach()
  install(DIRECTORY bench/kernels DESTINATION ${CMAKE_INSTALL_DOCDIR}/bench COMPONENT manual)

  # npuc_install_link(HOME LINK ROOT): LINK, within CMAKE_INSTALL_<HOME>, leads to the folder of the
  # same name in ROOT. The manual and the examples refer to each other as they lie in a checkout.
  function(npuc_install_link home link root)
    cmake_path(GET link PARENT_PATH folder)
    cmake_path(GET link FILENAME name)
    file(RELATIVE_PATH destination ${CMAKE_INSTALL_FULL_${home}}/${folder} ${root}/${name})
    file(CREATE_LINK ${destination} ${staging}/${name} SYMBOLIC)
    install(FILES ${staging}/${name} DESTINATION ${CMAKE_INSTALL_${home}}/${folder} COMPONENT manual)
  endfunction()
  foreach(link examples intrinsics targets)
    npuc_install_link(DOCDIR ${link} ${CMAKE_INSTALL_FULL_DATADIR}/npuc)
  endforeach()
  npuc_install_link(DOCDIR include/npuc ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  npuc_install_link(DATADIR npuc/docs ${CMAKE_INSTALL_FULL_DOCDIR})
endif()

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/Debian.cmake)
endif()
