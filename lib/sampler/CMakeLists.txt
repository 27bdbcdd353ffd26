unspool_layer(sampler USES target runtime symbol profile LINKS Threads::Threads)
