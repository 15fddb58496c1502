# Defines the target Librdkafka. Every version up to 2.16 at least can crash while a client closes, so Debian's source
# package is mended and built once into the user's cache folder.
option(NOTESTREAM_SYSTEM_LIBRDKAFKA "Link the system's librdkafka, which lacks the mend for that crash" OFF)
set(NOTESTREAM_LIBRDKAFKA_TARBALL "" CACHE FILEPATH "A local librdkafka_2.8.0.orig.tar.gz, in place of a download")

add_library(Librdkafka INTERFACE)
if(NOTESTREAM_SYSTEM_LIBRDKAFKA)
  # Older versions fail SCRAM logins on Kafka 4, or use freed memory once a topic is created anew.
  pkg_check_modules(system_rdkafka REQUIRED IMPORTED_TARGET GLOBAL rdkafka>=2.11)
  target_link_libraries(Librdkafka INTERFACE PkgConfig::system_rdkafka)
  return()
endif()

set(rdkafka_version 2.8.0)
set(rdkafka_tarball librdkafka_${rdkafka_version}.orig.tar.gz)
set(rdkafka_sha256 5bd1c46f63265f31c6bfcedcde78703f77d28238eadf23821c2b43fc30be3e25)
# Its CMake build does not pass these two on, and would set atomic counters with plain stores.
set(rdkafka_flags "-O2 -w -DHAVE_ATOMICS_32_ATOMIC=1 -DHAVE_ATOMICS_64_ATOMIC=1")
# Each mend is a file, the faulty text and its replacement.
set(rdkafka_mends
  # A topic's cache entry is freed when its ID changes, and must then leave the tree of IDs too (librdkafka issue 4964).
  rdkafka_metadata_cache.c "} else if (old && " "} if (old && old != old_by_id && "
  # Once a client is closing, the parser reports success with no metadata, which DescribeTopics then reads.
  rdkafka_metadata.c "when terminating */\n        if (" "when terminating */\n        if (0 && ")
set(rdkafka_options
  -DCMAKE_BUILD_TYPE=Release -DCMAKE_C_FLAGS_RELEASE=${rdkafka_flags} -DCMAKE_POSITION_INDEPENDENT_CODE=ON
  -DCMAKE_INSTALL_LIBDIR=lib -DRDKAFKA_BUILD_STATIC=ON -DRDKAFKA_BUILD_EXAMPLES=OFF -DRDKAFKA_BUILD_TESTS=OFF
  -DWITH_SSL=ON -DWITH_SASL=ON -DWITH_CURL=ON -DWITH_ZLIB=ON -DWITH_ZSTD=ON -DENABLE_LZ4_EXT=ON -DWITH_PLUGINS=OFF)
if(NOTESTREAM_SANITIZE MATCHES thread)
  # ThreadSanitizer must see the library's locks, and does not know C11's threads. The other name fails
  # the library's test for those, so it uses POSIX threads.
  list(APPEND rdkafka_options "-DCMAKE_C_FLAGS=-fsanitize=thread -g1 -Dthrd_create=rd_posix_thrd_create")
endif()
pkg_check_modules(rdkafka_needs REQUIRED IMPORTED_TARGET GLOBAL libcurl libssl libcrypto libsasl2 liblz4 libzstd zlib)

# Downloads from the machine's own package mirrors, through apt, which knows their proxies and logins.
function(download_librdkafka destination)
  execute_process(COMMAND apt-get indextargets --format "$(REPO_URI)" OUTPUT_VARIABLE mirrors ERROR_QUIET)
  string(REGEX MATCHALL "[^\n]+" mirrors "${mirrors}")
  list(REMOVE_DUPLICATES mirrors)
  foreach(mirror IN LISTS mirrors)
    foreach(component main universe)
      execute_process(
        COMMAND /usr/lib/apt/apt-helper download-file ${mirror}pool/${component}/libr/librdkafka/${rdkafka_tarball}
                ${destination} SHA256:${rdkafka_sha256}
        RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
      if(NOT failed)
        return()
      endif()
    endforeach()
  endforeach()
  message(FATAL_ERROR "None of apt's mirrors has ${rdkafka_tarball}. Run apt-get update, name a copy of that file "
                      "with -DNOTESTREAM_LIBRDKAFKA_TARBALL=FILE, or pass -DNOTESTREAM_SYSTEM_LIBRDKAFKA=ON.")
endfunction()

function(mend_librdkafka folder)
  while(rdkafka_mends)
    list(POP_FRONT rdkafka_mends name fault mend)
    file(READ ${folder}/${name} code)
    string(REPLACE "${fault}" "${mend}" mended "${code}")
    if(mended STREQUAL code)
      message(FATAL_ERROR "librdkafka's ${name} lacks the text to mend: ${fault}")
    endif()
    file(WRITE ${folder}/${name} "${mended}")
  endwhile()
endfunction()

function(build_librdkafka prefix)
  # The lock lets several build trees configure at once.
  file(LOCK ${prefix}.lock GUARD FUNCTION)
  if(EXISTS ${prefix})
    return()
  endif()
  message(STATUS "Building librdkafka ${rdkafka_version} into ${prefix}")
  set(work ${prefix}.work)
  file(REMOVE_RECURSE ${work})
  file(MAKE_DIRECTORY ${work})

  set(tarball ${NOTESTREAM_LIBRDKAFKA_TARBALL})
  if(NOT tarball)
    set(tarball ${work}/${rdkafka_tarball})
    download_librdkafka(${tarball})
  endif()
  file(SHA256 ${tarball} found)
  if(NOT found STREQUAL rdkafka_sha256)
    message(FATAL_ERROR "${tarball} is not ${rdkafka_tarball}: its SHA-256 should be ${rdkafka_sha256}.")
  endif()
  file(ARCHIVE_EXTRACT INPUT ${tarball} DESTINATION ${work})
  mend_librdkafka(${work}/librdkafka-${rdkafka_version}/src)

  cmake_host_system_information(RESULT cores QUERY NUMBER_OF_LOGICAL_CORES)
  set(checked OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
  execute_process(COMMAND ${CMAKE_COMMAND} -S ${work}/librdkafka-${rdkafka_version} -B ${work}/build -Wno-dev
                          -G ${CMAKE_GENERATOR} -DCMAKE_INSTALL_PREFIX=${work}/installed ${rdkafka_options} ${checked})
  execute_process(COMMAND ${CMAKE_COMMAND} --build ${work}/build --parallel ${cores} --target install ${checked})
  # An interrupted build leaves no folder that looks complete.
  file(RENAME ${work}/installed ${prefix})
  file(REMOVE_RECURSE ${work})
endfunction()

if(NOT "$ENV{XDG_CACHE_HOME}" STREQUAL "")
  set(rdkafka_cache $ENV{XDG_CACHE_HOME}/notestream)
elseif(NOT "$ENV{HOME}" STREQUAL "")
  set(rdkafka_cache $ENV{HOME}/.cache/notestream)
else()
  set(rdkafka_cache ${PROJECT_BINARY_DIR})
endif()
string(SHA256 rdkafka_recipe "${rdkafka_options};${rdkafka_mends};${CMAKE_SYSTEM_PROCESSOR};${rdkafka_needs_libssl_VERSION}")
string(SUBSTRING ${rdkafka_recipe} 0 8 rdkafka_recipe)
set(rdkafka_prefix ${rdkafka_cache}/librdkafka-${rdkafka_version}-${rdkafka_recipe})
build_librdkafka(${rdkafka_prefix})

# They are installed with the program, which then contains the library.
set_target_properties(Librdkafka PROPERTIES _NOTICES ${rdkafka_prefix}/share/licenses/librdkafka/LICENSES.txt)
target_include_directories(Librdkafka SYSTEM INTERFACE ${rdkafka_prefix}/include)
target_link_libraries(Librdkafka INTERFACE
  ${rdkafka_prefix}/lib/librdkafka.a PkgConfig::rdkafka_needs Threads::Threads ${CMAKE_DL_LIBS})
