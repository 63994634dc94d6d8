#include "broker/node/footprint.h"

#include "base/memory.h"

#include <malloc.h>

/* Batches come and go by the megabyte. By default, each would be pages to fault in afresh. */
void footprint_tune_heap(void)
{
    mallopt(M_MMAP_THRESHOLD, (int)(8 * MIB));
    mallopt(M_TRIM_THRESHOLD, (int)(32 * MIB));
}

/* It would gain little here, and undo a debugger's breakpoints. */
void footprint_shed_code(void)
{
}
