# What `cmake --install` and CPack's .deb hold.
include(GNUInstallDirs)
install(TARGETS unspool)
install(FILES unspool.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME unspool)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)
install(FILES ${PROJECT_SOURCE_DIR}/README.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs DESTINATION ${CMAKE_INSTALL_DOCDIR})

# Under /usr, Debian's zsh looks in a folder of its own.
install(CODE [[
  set(zsh_folder site-functions)
  if(CMAKE_INSTALL_PREFIX MATCHES "/usr$" AND EXISTS /etc/debian_version)
    set(zsh_folder vendor-completions)
  endif()]])
install(FILES unspool.zsh DESTINATION "${CMAKE_INSTALL_DATADIR}/zsh/\${zsh_folder}" RENAME _unspool)

# The man page is made from --help, so it needs a program that can run here.
if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
  add_custom_command(OUTPUT unspool.1 DEPENDS unspool manual unspool.1.in VERBATIM
                     COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/manual unspool.1 ${CMAKE_CROSSCOMPILING_EMULATOR}
                             $<TARGET_FILE:unspool>)
  add_custom_target(manual_page ALL DEPENDS unspool.1)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/unspool.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()

if(NOT APPLE)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The unspool project" CACHE STRING "The maintainer that the .deb names")
  set(CPACK_PACKAGE_DESCRIPTION "It attaches to a running program, with no restart, rebuild or root,
and writes flame graphs, call trees and profiles for other tools.")
  set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION devel)
  set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
      OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
  if(NOT UNSPOOL_STATIC)
    set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
    set(CPACK_DEBIAN_PACKAGE_SUGGESTS libdebuginfod1) # Loaded only where DEBUGINFOD_URLS is set.
  endif()
  include(CPack)
endif()
