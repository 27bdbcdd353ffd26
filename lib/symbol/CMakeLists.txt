unspool_find(iberty libiberty/demangle.h libiberty-dev)
unspool_layer(symbol USES object LINKS ext::iberty)
