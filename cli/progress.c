#include "cli/progress.h"

#include "base/clock.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define REDRAW_SPACING (250 * MILLISECOND)
#define CLEAR_LINE "\r\033[K"

void progress_start(struct progress *progress)
{
    int64_t now = clock_steady();
    *progress =
        (struct progress){.is_enabled = isatty(STDERR_FILENO), .started = now, .drawn = now};
}

void progress_show(struct progress *progress, uint64_t events, double share)
{
    int64_t now = progress->is_enabled ? clock_steady() : progress->drawn;
    if (now - progress->drawn < REDRAW_SPACING)
        return;
    char percent[16] = "";
    if (share >= 0)
        snprintf(percent, sizeof percent, "%d%%, ", (int)(share * 100));
    double rate = (double)events * SECOND / (double)(now - progress->started);
    fprintf(stderr, CLEAR_LINE "%s%" PRIu64 " events, %.0f a second", percent, events, rate);
    progress->drawn = now;
    progress->is_showing = true;
}

void progress_clear(struct progress *progress)
{
    if (progress->is_showing)
        fputs(CLEAR_LINE, stderr);
    progress->is_showing = false;
}
