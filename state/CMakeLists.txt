find_package(Protobuf REQUIRED)
find_package(RocksDB REQUIRED)
pkg_check_modules(liblz4 REQUIRED IMPORTED_TARGET liblz4)

folder_library(state)
target_link_libraries(notestream_state PUBLIC notestream_proto PRIVATE RocksDB::rocksdb-shared PkgConfig::liblz4)
