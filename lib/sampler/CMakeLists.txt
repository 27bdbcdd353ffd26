unspool_layer(sampler USES target runtime symbol analysis LINKS Threads::Threads)
