unspool_layer(space USES object)
