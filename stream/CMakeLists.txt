include(Librdkafka)

folder_library(stream)
target_link_libraries(notestream_stream PUBLIC notestream_proto PRIVATE notestream_state Librdkafka)
