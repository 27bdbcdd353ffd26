/* A place in a process that is passed each time that some event happens. */
#pragma once

#include <stdbool.h>

#include "base/vector.h"

/* A processor has no more breakpoints than this. */
enum { MAX_EVENT_SITES = 4 };

struct event_site {
    uint64_t address; /* Of a function, with its Thumb bit; or of a variable. */
    uint8_t size;     /* Of the variable, whose every write counts; 0 for a function. */
    uint8_t tag;      /* For whoever chose it. */
};

struct event_sites {
    struct event_site items[MAX_EVENT_SITES];
    size_t count;
    bool is_complete; /* No more are to come. */
    bool is_imminent; /* The rest come as the runtime starts, so a launched command is worth holding. */
};

/* Does nothing for a site that is there already, or has no address. False where there is no room. */
static inline bool event_sites_add(struct event_sites *sites, struct event_site site)
{
    for (size_t i = 0; i < sites->count; i++)
        if (sites->items[i].address == site.address)
            return true;
    if (site.address && sites->count == MAX_EVENT_SITES)
        return false;
    if (site.address)
        sites->items[sites->count++] = site;
    return true;
}
