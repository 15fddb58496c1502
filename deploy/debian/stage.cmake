# CPack runs this on the installed files before it packs them.
set(root ${CPACK_TEMPORARY_DIRECTORY})
set(docs ${root}/usr/share/doc/notestream)
set(checked COMMAND_ERROR_IS_FATAL ANY)

file(COPY ${CMAKE_CURRENT_LIST_DIR}/copyright DESTINATION ${docs})
file(REMOVE ${docs}/LICENSE)
file(CREATE_LINK ../../common-licenses/Apache-2.0 ${docs}/LICENSE SYMBOLIC)
# Libraries of headers alone are part of the program, so their notices go with it.
file(MAKE_DIRECTORY ${docs}/licenses)
foreach(library libcli11 libhowardhinnant-date nlohmann-json3)
  file(COPY_FILE /usr/share/doc/${library}-dev/copyright ${docs}/licenses/${library})
endforeach()
string(TIMESTAMP date "%a, %d %b %Y %H:%M:%S +0000" UTC)
file(WRITE ${docs}/changelog "notestream (${CPACK_PACKAGE_VERSION}) stable; urgency=medium

  * See CHANGELOG.md.

 -- ${CPACK_PACKAGE_CONTACT}  ${date}
")
execute_process(COMMAND gzip -9n ${docs}/changelog ${root}/usr/share/man/man1/notestream.1 ${checked})

# Whatever the builder's umask is.
execute_process(COMMAND chmod -R u=rwX,go=rX ${root} ${checked})
# postinst gives it to the service's group, which does not exist before.
file(COPY ${docs}/deploy/notestream.toml DESTINATION ${root}/etc/notestream
  FILE_PERMISSIONS OWNER_READ OWNER_WRITE GROUP_READ)
execute_process(COMMAND chmod 755 ${root}/etc ${root}/etc/notestream ${checked})
