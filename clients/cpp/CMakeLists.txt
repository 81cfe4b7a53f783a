cmake_minimum_required(VERSION 3.16)
project(eigenframe_example CXX)

find_package(Protobuf REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(GRPC REQUIRED IMPORTED_TARGET grpc++)
find_program(GRPC_PLUGIN grpc_cpp_plugin REQUIRED)

get_filename_component(PROTO_ROOT ../../protos ABSOLUTE)
file(GLOB PROTOS ${PROTO_ROOT}/eigenframe/v1/*.proto)
list(TRANSFORM PROTOS REPLACE "^.*/(.*)\\.proto$" "eigenframe/v1/\\1.pb.cc" OUTPUT_VARIABLE STUBS)
list(APPEND STUBS eigenframe/v1/service.grpc.pb.cc)
add_custom_command(
  OUTPUT ${STUBS}
  COMMAND protobuf::protoc -I ${PROTO_ROOT} --cpp_out=. --grpc_out=.
          --plugin=protoc-gen-grpc=${GRPC_PLUGIN} ${PROTOS}
  DEPENDS ${PROTOS})

add_executable(send_scan send_scan.cc ${STUBS})
target_compile_features(send_scan PRIVATE cxx_std_17)
target_include_directories(send_scan PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(send_scan PRIVATE PkgConfig::GRPC protobuf::libprotobuf)
