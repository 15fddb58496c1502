# cmake -S . -B build -DCMAKE_PREFIX_PATH=/where/notestream/is/installed && cmake --build build
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)
set(CMAKE_CXX_STANDARD 20)

find_package(Protobuf REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(rdkafka REQUIRED IMPORTED_TARGET rdkafka++)
find_path(SCHEMA_DIR notestream/v1/change.proto REQUIRED)

add_custom_command(
  OUTPUT notestream/v1/change.pb.cc notestream/v1/change.pb.h
  COMMAND protobuf::protoc -I${SCHEMA_DIR} --cpp_out=. notestream/v1/change.proto
  DEPENDS ${SCHEMA_DIR}/notestream/v1/change.proto)

add_executable(consumer consumer.cc notestream/v1/change.pb.cc)
target_include_directories(consumer PRIVATE ${PROJECT_BINARY_DIR})
target_link_libraries(consumer PRIVATE protobuf::libprotobuf PkgConfig::rdkafka)
