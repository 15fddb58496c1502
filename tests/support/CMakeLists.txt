find_package(ICU REQUIRED COMPONENTS uc)
find_package(rapidcheck REQUIRED)
find_package(simdjson REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(PostgreSQL REQUIRED)
find_package(OpenSSL REQUIRED)

add_subdirectory(domino/libnotes)
folder_library(support EXCLUDE /domino/libnotes/)
add_dependencies(notestream_support libnotes_current libnotes_old)
target_link_libraries(notestream_support PRIVATE notestream_cdc ICU::uc)
target_link_libraries(notestream_support PUBLIC
  notestream_proto Catch2::Catch2 rapidcheck simdjson::simdjson SQLite::SQLite3 PostgreSQL::PostgreSQL
  OpenSSL::Crypto)
set_source_files_properties(environment.cc PROPERTIES COMPILE_DEFINITIONS
  "SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";BINARY_DIR=\"${PROJECT_BINARY_DIR}\"")

find_package(ODBC REQUIRED)
target_link_libraries(notestream_support PRIVATE notestream_sinks ODBC::ODBC)
pkg_check_modules(mariadb REQUIRED IMPORTED_TARGET libmariadb)
target_link_libraries(notestream_support PRIVATE PkgConfig::mariadb)

find_package(nlohmann_json REQUIRED)
pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)
target_link_libraries(notestream_support PRIVATE nlohmann_json::nlohmann_json PkgConfig::httplib OpenSSL::SSL)
# These are slow to optimise, and do little for each document.
set_source_files_properties(domino/openapi.cc domino/rest_api.cc domino/rest_documents.cc domino/rest_front.cc
  PROPERTIES COMPILE_OPTIONS -O0)
