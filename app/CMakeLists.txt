find_package(CLI11 REQUIRED)
find_package(EXPAT REQUIRED)
find_package(ICU REQUIRED COMPONENTS uc)
find_package(nlohmann_json REQUIRED)
find_package(prometheus-cpp REQUIRED)
find_package(tomlplusplus REQUIRED)
pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)
pkg_check_modules(gmime REQUIRED IMPORTED_TARGET gmime-3.0)
pkg_check_modules(libzip REQUIRED IMPORTED_TARGET libzip)
pkg_check_modules(xlsxwriter REQUIRED IMPORTED_TARGET xlsxwriter)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)

folder_library(app EXCLUDE "/cli/main\\.cc$")
target_link_libraries(notestream_app
  PUBLIC notestream_cdc notestream_sinks
  PRIVATE EXPAT::EXPAT ICU::uc PkgConfig::libzip PkgConfig::httplib prometheus-cpp::core tomlplusplus::tomlplusplus
    CLI11::CLI11 nlohmann_json::nlohmann_json PkgConfig::gmime PkgConfig::xxhash PkgConfig::xlsxwriter)
set_source_files_properties(cli/command_line.cc PROPERTIES COMPILE_DEFINITIONS "VERSION=\"${PROJECT_VERSION}\"")

# The status page is part of the program.
foreach(kind html css js)
  file(READ agent/web/page/page.${kind} page_${kind})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS agent/web/page/page.${kind})
endforeach()
configure_file(agent/web/embedded.cc.in embedded.cc @ONLY)
target_sources(notestream_app PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded.cc)

add_executable(notestream cli/main.cc)
target_link_libraries(notestream PRIVATE notestream_app notestream_warnings)
set_target_properties(notestream PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
