unspool_layer(format USES profile)
