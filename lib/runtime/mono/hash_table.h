/* Looks into a GHashTable of eglib, Mono's own small GLib (mono/eglib/ghashtable.c). */
#pragma once

#include "runtime/common/remote.h"

/* The value for a key that is compared by identity; 0 where it is absent, or `table` is no such table. */
uint64_t mono_hash_table_get(struct remote *remote, uint64_t table, uint64_t key, uint32_t hash);
