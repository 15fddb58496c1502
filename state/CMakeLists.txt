find_package(Protobuf REQUIRED)
find_package(RocksDB REQUIRED)

folder_library(state)
target_link_libraries(notestream_state PUBLIC notestream_proto PRIVATE RocksDB::rocksdb-shared)
