find_package(EXPAT REQUIRED)
find_package(ICU REQUIRED COMPONENTS uc i18n)
find_package(LibXml2 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(PNG REQUIRED)
find_package(simdjson REQUIRED)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
pkg_check_modules(gmime REQUIRED IMPORTED_TARGET gmime-3.0)

folder_library(cdc)
target_link_libraries(notestream_cdc
  PUBLIC notestream_state notestream_stream simdjson::simdjson
  PRIVATE EXPAT::EXPAT ICU::uc ICU::i18n LibXml2::LibXml2 OpenSSL::Crypto PNG::PNG PkgConfig::xxhash PkgConfig::gmime
          nlohmann_json::nlohmann_json)
