find_package(ICU REQUIRED COMPONENTS uc)
find_package(ODBC REQUIRED)
find_package(PostgreSQL REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(CURL REQUIRED)
pkg_check_modules(mariadb REQUIRED IMPORTED_TARGET libmariadb)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)

folder_library(sinks)
target_link_libraries(notestream_sinks PUBLIC notestream_stream
  PRIVATE ICU::uc PkgConfig::xxhash PostgreSQL::PostgreSQL SQLite::SQLite3 Threads::Threads)
target_link_libraries(notestream_sinks PRIVATE ODBC::ODBC)
target_link_libraries(notestream_sinks PRIVATE CURL::libcurl PkgConfig::mariadb)
