# For `tests/run mono`, which holds the name of every method in an AOT image against Mono's own.
add_executable(list_aot_methods EXCLUDE_FROM_ALL list_aot_methods.c)
target_link_libraries(list_aot_methods PRIVATE unspool_sampler)
