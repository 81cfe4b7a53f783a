cmake_minimum_required(VERSION 3.16)

file(STRINGS ../eigenframe/__init__.py VERSION_LINE REGEX "^__version__")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" RELEASE "${VERSION_LINE}")
project(eigenframe VERSION ${RELEASE} LANGUAGES CXX)

if(NOT CMAKE_BUILD_TYPE AND CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  set(CMAKE_BUILD_TYPE Release)
endif()

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(GRPC REQUIRED IMPORTED_TARGET grpc++ protobuf)
find_program(PROTOC protoc REQUIRED)

# Lite messages register nothing with protobuf, so a program may link its own stubs as well.
get_filename_component(PROTO_ROOT ../../protos ABSOLUTE)
file(GLOB PROTOS CONFIGURE_DEPENDS ${PROTO_ROOT}/eigenframe/v1/*.proto)
list(FILTER PROTOS EXCLUDE REGEX "/(matrices|service)\\.proto$")
list(TRANSFORM PROTOS REPLACE "^.*/(.*)\\.proto$" "eigenframe/v1/\\1.pb.cc" OUTPUT_VARIABLE STUBS)
add_custom_command(
  OUTPUT ${STUBS}
  COMMAND ${PROTOC} -I ${PROTO_ROOT} --experimental_allow_proto3_optional --cpp_out=lite:. ${PROTOS}
  DEPENDS ${PROTOS})

# It is shared, with its insides hidden, so that its users need neither gRPC nor protobuf to build.
add_library(eigenframe_client SHARED
  ${STUBS}
  src/client.cc
  src/cloud.cc
  src/connection.cc
  src/grpc_call.cc
  src/messages.cc
  src/packing.cc
  src/shared_call.cc
  src/shared_link.cc
  src/stream.cc)
add_library(eigenframe::client ALIAS eigenframe_client)
set_target_properties(eigenframe_client PROPERTIES
  EXPORT_NAME client
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON
  INSTALL_RPATH_USE_LINK_PATH ON
  # Reading the headers of gRPC and protobuf once saves most of the build.
  UNITY_BUILD ON
  UNITY_BUILD_BATCH_SIZE 0)
target_compile_features(eigenframe_client PUBLIC cxx_std_17)
target_include_directories(eigenframe_client
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
         $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
  PRIVATE ${PROJECT_BINARY_DIR})
target_link_libraries(eigenframe_client PRIVATE PkgConfig::GRPC Threads::Threads)

add_executable(send_scan example/send_scan.cc)
target_link_libraries(send_scan PRIVATE eigenframe::client)

set(PACKAGE_DIR ${CMAKE_INSTALL_LIBDIR}/cmake/eigenframe)
write_basic_package_version_file(eigenframeConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(TARGETS eigenframe_client EXPORT eigenframe)
install(DIRECTORY include/ TYPE INCLUDE)
install(EXPORT eigenframe NAMESPACE eigenframe:: FILE eigenframeConfig.cmake DESTINATION ${PACKAGE_DIR})
install(FILES ${PROJECT_BINARY_DIR}/eigenframeConfigVersion.cmake DESTINATION ${PACKAGE_DIR})
