find_package(Protobuf REQUIRED)
find_package(date REQUIRED)
find_package(ICU REQUIRED COMPONENTS uc)

folder_library(proto)
add_schema(notestream_proto notestream/v1/change.proto)
target_link_libraries(notestream_proto PUBLIC notestream_base protobuf::libprotobuf PRIVATE date::date ICU::uc)
