find_path(uthash_INCLUDE uthash.h REQUIRED)
unspool_layer(base)
target_include_directories(unspool_base SYSTEM PUBLIC ${uthash_INCLUDE})
