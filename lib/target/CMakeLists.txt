unspool_find(unwind-ptrace libunwind-ptrace.h libunwind-dev)
unspool_find(unwind-generic libunwind.h libunwind-dev)
unspool_layer(target SUBFOLDERS linux USES space
              LINKS ext::unwind-ptrace ext::unwind-generic Threads::Threads rt)
