file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(bench ${sources})
target_link_libraries(bench PRIVATE notestream_cdc notestream_support notestream_warnings Librdkafka)
add_dependencies(bench notestream)
