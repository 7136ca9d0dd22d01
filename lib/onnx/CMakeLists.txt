find_package(PkgConfig REQUIRED)
pkg_check_modules(PROTOBUF_C REQUIRED IMPORTED_TARGET GLOBAL libprotobuf-c)
find_program(PROTOC_C protoc-c REQUIRED)
find_path(ONNX_PROTO_FOLDER onnx.proto PATH_SUFFIXES onnx include/onnx REQUIRED)

add_custom_command(
  OUTPUT onnx.pb-c.c onnx.pb-c.h
  COMMAND ${PROTOC_C} --proto_path=${ONNX_PROTO_FOLDER} --c_out=. onnx.proto
  DEPENDS ${ONNX_PROTO_FOLDER}/onnx.proto)
add_library(npuc_onnx_proto STATIC onnx.pb-c.c)
target_include_directories(npuc_onnx_proto PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(npuc_onnx_proto PUBLIC PkgConfig::PROTOBUF_C)

npuc_library(npuc_onnx npuc_onnx_proto npuc_interp npuc_ops npuc_dialects npuc_runtime)
