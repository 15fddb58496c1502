find_package(Catch2 REQUIRED)
include(Catch)
add_subdirectory(support)

# One test program for each code folder, of every .cc file below the folder of the same name here.
foreach(folder base proto state stream cdc sinks app)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cc)
  if(NOT sources)
    continue()
  endif()
  add_executable(${folder}_tests ${sources})
  target_link_libraries(${folder}_tests PRIVATE
    notestream_${folder} notestream_support notestream_warnings Catch2::Catch2WithMain)
  # Optimising the tests themselves would double the time that they take to compile.
  target_compile_options(${folder}_tests PRIVATE -O0)
  # Catch2 2 has no skipped state, so a test prints this mark: see support/environment.h.
  catch_discover_tests(${folder}_tests TEST_PREFIX "${folder}: "
    PROPERTIES SKIP_REGULAR_EXPRESSION "SKIPPED:" TIMEOUT 600)
endforeach()

# These tests administer topics, and inject faults through librdkafka's mock cluster.
target_link_libraries(stream_tests PRIVATE Librdkafka)
target_link_libraries(app_tests PRIVATE Librdkafka)
pkg_check_modules(libzip REQUIRED IMPORTED_TARGET libzip)
target_link_libraries(app_tests PRIVATE PkgConfig::libzip)
add_dependencies(app_tests notestream)
add_dependencies(stream_tests notestream)
add_subdirectory(bench)
add_subdirectory(fuzz)

# The system's Python, for which Debian installs the YAML module.
add_test(NAME "deploy: installed and service files"
  COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/deploy/deploy_test.py ${PROJECT_BINARY_DIR})
set_tests_properties("deploy: installed and service files" PROPERTIES SKIP_REGULAR_EXPRESSION "SKIPPED:" TIMEOUT 600)
