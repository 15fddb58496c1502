find_package(ICU REQUIRED COMPONENTS uc)
find_package(rapidcheck REQUIRED)
find_package(simdjson REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(PostgreSQL REQUIRED)
find_package(OpenSSL REQUIRED)

folder_library(support)
target_link_libraries(notestream_support PRIVATE notestream_cdc ICU::uc)
target_link_libraries(notestream_support PUBLIC
  notestream_proto Catch2::Catch2 rapidcheck simdjson::simdjson SQLite::SQLite3 PostgreSQL::PostgreSQL
  OpenSSL::Crypto)
set_source_files_properties(environment.cc PROPERTIES COMPILE_DEFINITIONS
  "SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";BINARY_DIR=\"${PROJECT_BINARY_DIR}\"")
