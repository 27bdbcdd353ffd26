/*
 * Short names, for --names short. Only a name's shape is used, since a recording or folded text need not say
 * which language it is in:
 *
 *   void ns::Table<int>::grow(unsigned long) const       Table::grow
 *   System.Collections.Generic.List`1<T>:Add (T)         List:Add
 *   java.util.HashMap.get(Object)                        HashMap.get
 *   <alloc::vec::Vec<T> as core::ops::Drop>::drop        Vec::drop
 *
 * A name of no known shape stays whole.
 */
#pragma once

#include "base/text.h"

void append_short_name(struct text *result, const char *name);
