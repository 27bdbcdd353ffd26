unspool_layer(format USES analysis LINKS ext::z)

file(GLOB page CONFIGURE_DEPENDS page/*)
add_custom_command(
  OUTPUT page.c DEPENDS ${page} VERBATIM
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=page.c -P ${CMAKE_CURRENT_SOURCE_DIR}/page/embed.cmake)
target_sources(unspool_format PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/page.c)
