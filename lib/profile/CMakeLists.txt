unspool_find(zstd zstd.h libzstd-dev)
unspool_find(z zlib.h zlib1g-dev)
unspool_layer(profile SUBFOLDERS recording folded views USES base LINKS ext::zstd ext::z)
