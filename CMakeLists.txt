cmake_minimum_required(VERSION 3.22)
project(notestream VERSION 0.1.0 LANGUAGES C CXX)

option(NOTESTREAM_TESTS "Build the tests and benchmarks" OFF)
option(NOTESTREAM_WERROR "Treat compiler warnings as errors" OFF)
set(NOTESTREAM_SANITIZE "" CACHE STRING "What -fsanitize takes, such as address,undefined or thread")

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/deploy/cmake)
include(Toolchain)
include(FolderLibrary)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

foreach(folder base proto state stream cdc sinks app)
  add_subdirectory(${folder})
endforeach()

include(Install)
include(DebianPackage)

if(NOTESTREAM_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
