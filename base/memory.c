#include "base/memory.h"

#include <stdio.h>
#include <string.h>

static void *checked(void *block, size_t size)
{
    if (!block) {
        fprintf(stderr, "runnel: out of memory while asking for %zu bytes\n", size);
        abort();
    }
    return block;
}

void *memory_zeroed(size_t size)
{
    return checked(calloc(1, size ? size : 1), size);
}

void *memory_resize(void *block, size_t size)
{
    return checked(realloc(block, size ? size : 1), size);
}

char *memory_string(const void *data, size_t size)
{
    char *string = memory_resize(NULL, size + 1);
    if (size)
        memcpy(string, data, size);
    string[size] = '\0';
    return string;
}
