find_package(Protobuf REQUIRED)
find_package(RocksDB REQUIRED)
pkg_check_modules(liblz4 REQUIRED IMPORTED_TARGET liblz4)

folder_library(state)
add_schema(notestream_state notestream/ledger.proto)
target_link_libraries(notestream_state PUBLIC notestream_proto PRIVATE RocksDB::rocksdb-shared PkgConfig::liblz4)
