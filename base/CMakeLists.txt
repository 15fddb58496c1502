find_package(spdlog REQUIRED)
find_package(fmt REQUIRED)
find_package(CURL 7.87 REQUIRED)
find_package(nlohmann_json REQUIRED)

folder_library(base)
target_link_libraries(notestream_base
  PUBLIC fmt::fmt Threads::Threads PRIVATE spdlog::spdlog CURL::libcurl nlohmann_json::nlohmann_json)
