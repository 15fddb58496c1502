# folder_library(NAME [EXCLUDE regex]): the library notestream_NAME, of every .cc file below this folder.
function(folder_library name)
  cmake_parse_arguments(arg "" "EXCLUDE" "" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc *.h)
  if(arg_EXCLUDE)
    list(FILTER sources EXCLUDE REGEX ${arg_EXCLUDE})
  endif()
  add_library(notestream_${name} STATIC ${sources})
  set_target_properties(notestream_${name} PROPERTIES LINKER_LANGUAGE CXX)
  target_include_directories(notestream_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(notestream_${name} PRIVATE notestream_warnings)
endfunction()

# add_schema(TARGET FILE): compiles FILE, relative to this folder, into TARGET. Its header is included as
# "FILE" with .pb.h in place of .proto.
function(add_schema target file)
  set(generated ${PROJECT_BINARY_DIR}/generated)
  string(REGEX REPLACE "\\.proto$" ".pb" stem ${generated}/${file})
  add_custom_command(
    OUTPUT ${stem}.cc ${stem}.h
    COMMAND ${CMAKE_COMMAND} -E make_directory ${generated}
    COMMAND ${Protobuf_PROTOC_EXECUTABLE} --cpp_out=${generated} -I${CMAKE_CURRENT_SOURCE_DIR}
            -I${PROJECT_SOURCE_DIR}/proto ${file}
    DEPENDS ${file})
  target_sources(${target} PRIVATE ${stem}.cc ${stem}.h)
  target_include_directories(${target} SYSTEM PUBLIC ${generated})
  set_source_files_properties(${stem}.cc PROPERTIES COMPILE_OPTIONS -w)
endfunction()
