unspool_find(zstd zstd.h libzstd-dev)
unspool_layer(profile USES base LINKS ext::zstd)
