unspool_find(jansson jansson.h libjansson-dev)
unspool_find(z zlib.h zlib1g-dev)

# Every folder here is built, so a new runtime needs only its row in table.c.
file(GLOB folders CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *)
list(FILTER folders EXCLUDE REGEX "\\.")
unspool_layer(runtime SUBFOLDERS ${folders} USES unwind LINKS ext::jansson ext::z)
