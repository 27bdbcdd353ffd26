unspool_find(jansson jansson.h libjansson-dev)
unspool_find(ncursesw curses.h libncurses-dev)
unspool_find(tinfo term.h libncurses-dev tinfow ncursesw)

# Objects, so that the tests can link the same commands to another back end.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/layers/cmd)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_BINARY_DIR}/layers/cmd/cmd SYMBOLIC)
add_library(unspool_cmd OBJECT ${sources})
target_include_directories(unspool_cmd PRIVATE ${PROJECT_BINARY_DIR}/layers/cmd)
target_compile_definitions(unspool_cmd PRIVATE UNSPOOL_VERSION="${PROJECT_VERSION}")
target_link_libraries(unspool_cmd PUBLIC unspool_sampler unspool_format ext::jansson ext::ncursesw ext::tinfo m)

add_executable(unspool)
if(UNSPOOL_STATIC)
  # A newer libelf.a has a crc32 of its own, which clashes with zlib's unless that is taken first.
  target_link_libraries(unspool PRIVATE -Wl,--undefined=crc32 ${z_STATIC_LIBRARY})
endif()
target_link_libraries(unspool PRIVATE unspool_cmd)
set_target_properties(unspool PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(UNSPOOL_STATIC)
  target_link_options(unspool PRIVATE -static -Wl,--gc-sections)
endif()

if(APPLE AND CMAKE_HOST_APPLE)
  # The debugger entitlement lets task_for_pid work without root. An install must leave the file as it is,
  # or the signature would no longer hold.
  set_target_properties(unspool PROPERTIES BUILD_WITH_INSTALL_RPATH ON)
  add_custom_command(TARGET unspool POST_BUILD VERBATIM
                     COMMAND codesign --force --sign - --entitlements ${CMAKE_CURRENT_SOURCE_DIR}/entitlements.plist
                             $<TARGET_FILE:unspool>)
endif()
