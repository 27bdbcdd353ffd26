unspool_layer(runtime SUBFOLDERS mono perf_map USES unwind)
