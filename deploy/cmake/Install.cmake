# What `cmake --install` copies. Nothing goes outside the prefix, so it never replaces a user's configuration.
include(GNUInstallDirs)

file(GLOB help_scripts ${PROJECT_SOURCE_DIR}/deploy/help/*)
set(help ${PROJECT_BINARY_DIR}/help)
add_custom_command(
  OUTPUT ${help}/notestream.1 ${help}/notestream
  COMMAND ${PROJECT_SOURCE_DIR}/deploy/help/generate $<TARGET_FILE:notestream> ${help}
  DEPENDS notestream ${help_scripts}
  COMMENT "Writing the man page and the completion")
add_custom_target(installable ALL DEPENDS ${help}/notestream.1 ${help}/notestream)

install(TARGETS notestream)
install(FILES proto/notestream/v1/change.proto DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/notestream/v1)
install(FILES ${help}/notestream.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${help}/notestream DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)

# In the checkout's shape, so that the links between them hold.
install(FILES README.md CHANGELOG.md LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR} PATTERN __pycache__ EXCLUDE PATTERN build EXCLUDE)
install(FILES deploy/notestream.toml DESTINATION ${CMAKE_INSTALL_DOCDIR}/deploy)
install(DIRECTORY deploy/monitoring DESTINATION ${CMAKE_INSTALL_DOCDIR}/deploy)
get_target_property(rdkafka_notices Librdkafka _NOTICES)
if(rdkafka_notices)
  install(FILES ${rdkafka_notices} DESTINATION ${CMAKE_INSTALL_DOCDIR}/licenses RENAME librdkafka)
endif()

# The unit names the program's path, which `cmake --install --prefix` can still change.
install(CODE "
  set(bindir \"${CMAKE_INSTALL_BINDIR}\")
  set(template \"${PROJECT_SOURCE_DIR}/deploy/systemd/notestream.service.in\")")
install(CODE [[
  get_filename_component(prefix "${CMAKE_INSTALL_PREFIX}/" ABSOLUTE)
  get_filename_component(bindir "${bindir}" ABSOLUTE BASE_DIR "${prefix}")
  set(unit "${prefix}/lib/systemd/system/notestream.service")
  message(STATUS "Installing: $ENV{DESTDIR}${unit}")
  configure_file("${template}" "$ENV{DESTDIR}${unit}" @ONLY NO_SOURCE_PERMISSIONS)
  list(APPEND CMAKE_INSTALL_MANIFEST_FILES "${unit}")]])
install(FILES deploy/systemd/sysusers.conf DESTINATION lib/sysusers.d RENAME notestream.conf)
