unspool_find(dw elfutils/libdw.h libdw-dev)
unspool_find(elf libelf.h libelf-dev)
unspool_find(lzma lzma.h liblzma-dev)
unspool_find(z zlib.h zlib1g-dev)
unspool_find(zstd zstd.h libzstd-dev)
unspool_layer(object SUBFOLDERS elf macho USES arch
              LINKS ext::dw ext::elf ext::lzma ext::z ext::zstd ${CMAKE_DL_LIBS})
