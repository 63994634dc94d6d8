/* A line on stderr that is redrawn as work goes on. It shows only on a terminal. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct progress {
    bool is_enabled, is_showing;
    int64_t started, drawn;
};

void progress_start(struct progress *progress);

/* Redraws, a few times a second at most. `share` runs from 0 to 1, or is negative if unknown. */
void progress_show(struct progress *progress, uint64_t events, double share);

/* Makes way for a line of the log. */
void progress_clear(struct progress *progress);
