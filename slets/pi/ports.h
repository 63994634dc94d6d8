/* For kinds whose ports are named in the config. Each list ends with NULL. */
#pragma once

#include <string.h>

static inline size_t ports_count(const char *const *ports)
{
    size_t count = 0;
    while (ports[count])
        count++;
    return count;
}

/* The position of the name, or else of the NULL. */
static inline size_t ports_find(const char *const *ports, const char *name)
{
    size_t port = 0;
    while (ports[port] && strcmp(ports[port], name) != 0)
        port++;
    return port;
}
