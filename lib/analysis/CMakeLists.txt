unspool_layer(analysis SUBFOLDERS stalls USES profile)
