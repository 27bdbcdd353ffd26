unspool_find(capstone capstone/capstone.h libcapstone-dev)
unspool_layer(arch SUBFOLDERS analysis x86_64 x86 aarch64 arm USES base LINKS ext::capstone)
