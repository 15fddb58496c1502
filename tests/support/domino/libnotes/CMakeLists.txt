# The double of Domino's libnotes.so, twice: the one in old/ lacks NSFSearchExt.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
include_directories(${PROJECT_SOURCE_DIR})
link_libraries(notestream_warnings)

add_library(libnotes_objects OBJECT agent.cc database.cc note.cc runtime.cc session.cc)
add_library(libnotes_current MODULE $<TARGET_OBJECTS:libnotes_objects> search_ext.cc)
add_library(libnotes_old MODULE $<TARGET_OBJECTS:libnotes_objects>)
foreach(version current old)
  set_target_properties(libnotes_${version} PROPERTIES
    OUTPUT_NAME notes LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/libnotes/${version})
endforeach()
