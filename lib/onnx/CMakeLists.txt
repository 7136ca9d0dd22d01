find_package(PkgConfig REQUIRED)
pkg_check_modules(PROTOBUF_C REQUIRED IMPORTED_TARGET GLOBAL libprotobuf-c)
find_program(PROTOC_C protoc-c REQUIRED)
find_path(ONNX_PROTO_FOLDER onnx.proto PATH_SUFFIXES onnx include/onnx REQUIRED)

# The system's onnx.proto may be older than these fields.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ONNX_PROTO_FOLDER}/onnx.proto)
file(READ ${ONNX_PROTO_FOLDER}/onnx.proto schema)
macro(add_field message field)
  string(FIND "${schema}" "${field};" position)
  if(position EQUAL -1)
    string(REPLACE "message ${message} {" "message ${message} {\n  ${field};" schema "${schema}")
  endif()
endmacro()
add_field(NodeProto "optional string overload = 8")
add_field(FunctionProto "repeated AttributeProto attribute_proto = 11")
add_field(FunctionProto "optional string overload = 13")
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/onnx.proto.new "${schema}")
configure_file(${CMAKE_CURRENT_BINARY_DIR}/onnx.proto.new onnx.proto COPYONLY)

add_custom_command(
  OUTPUT onnx.pb-c.c onnx.pb-c.h
  COMMAND ${PROTOC_C} --proto_path=. --c_out=. onnx.proto
  DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/onnx.proto)
add_library(npuc_onnx_proto STATIC onnx.pb-c.c)
target_include_directories(npuc_onnx_proto PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(npuc_onnx_proto PUBLIC PkgConfig::PROTOBUF_C)

npuc_library(npuc_onnx npuc_onnx_proto npuc_interp npuc_ops npuc_dialects npuc_runtime)
