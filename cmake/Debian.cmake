# The package that `cpack` writes: npuc, or npuc-runtime from a build without the compiler.

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_CONTACT "npuc" CACHE STRING "The Debian package's maintainer, as NAME <ADDRESS>")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")

# dpkg-shlibdeps finds the libraries that are linked. The lists below have what is opened or started
# at run time.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS zlib1g)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "ocl-icd-libopencl1, openssh-client")
if(CMAKE_CROSSCOMPILING)
  string(REPLACE aarch64 arm64 CPACK_DEBIAN_PACKAGE_ARCHITECTURE ${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= 2.34)")
else()
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
endif()

if(TARGET npuc_shared)
  set(CPACK_PACKAGE_DESCRIPTION
      "Compiles a trained network from ONNX, linalg or TOSA into one shared object\n"
      "that runs with no framework. It includes the runtime, the C API and the manual.")
  set(CPACK_DEBIAN_PACKAGE_DEPENDS lld-22)
  string(APPEND CPACK_DEBIAN_PACKAGE_RECOMMENDS ", libxgboost0")
  string(APPEND CPACK_DEBIAN_PACKAGE_SUGGESTS ", libmlir-22-dev")
  foreach(relation PROVIDES CONFLICTS REPLACES)
    set(CPACK_DEBIAN_PACKAGE_${relation} npuc-runtime)
  endforeach()
  string(APPEND CPACK_DEBIAN_PACKAGE_PROVIDES " (= ${PROJECT_VERSION})")
else()
  set(CPACK_PACKAGE_NAME npuc-runtime)
  set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Runtime of the npuc deep-learning compiler")
  set(CPACK_PACKAGE_DESCRIPTION "Runs the models that npuc has compiled. It needs no LLVM.")
endif()
list(JOIN CPACK_PACKAGE_DESCRIPTION "" CPACK_PACKAGE_DESCRIPTION)

include(CPack)
