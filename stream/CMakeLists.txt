include(Librdkafka)
find_package(nlohmann_json REQUIRED)
find_package(ZLIB REQUIRED)

folder_library(stream)
target_link_libraries(notestream_stream PUBLIC notestream_proto
  PRIVATE notestream_state Librdkafka nlohmann_json::nlohmann_json ZLIB::ZLIB)

# The schema's text as a string literal, for a Schema Registry.
set(schema_file ${PROJECT_SOURCE_DIR}/proto/notestream/v1/change.proto)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${schema_file})
file(READ ${schema_file} schema)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/notestream/v1/change.proto.inc
     CONTENT "R\"schema(@schema@)schema\"" @ONLY)
