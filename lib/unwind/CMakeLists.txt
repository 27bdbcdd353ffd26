unspool_layer(unwind USES space)
