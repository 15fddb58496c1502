# The .deb that deploy/package builds: all of Install.cmake, and what deploy/debian/ adds.
set(NOTESTREAM_MAINTAINER "notestream maintainers <maintainers@notestream.invalid>"
  CACHE STRING "The .deb's Maintainer field")
set(debian ${PROJECT_SOURCE_DIR}/deploy/debian)

set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_STRIP_FILES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${debian}/stage.cmake)
set(CPACK_PACKAGE_CONTACT ${NOTESTREAM_MAINTAINER})
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "change data capture for HCL Notes/Domino")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "\
Keeps SQLite, PostgreSQL, SQL Server or MySQL tables equal to Notes databases,
and publishes each change as a protobuf event, on Kafka or in an embedded log.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION database)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# The first choice keeps systemd itself out of a container.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "systemd-standalone-sysusers | systemd | systemd-sysusers")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "ca-certificates, tdsodbc")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "bash-completion, libsasl2-modules-gssapi-mit, sqlite3")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${debian}/conffiles ${debian}/postinst ${debian}/prerm ${debian}/postrm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
