/* Every time and duration in Runnel is an int64_t of nanoseconds. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define MICROSECOND INT64_C(1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)
#define NEVER INT64_MAX

static inline int64_t earlier(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t later(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* A sum that stops at the ends of the range. */
static inline int64_t later_by(int64_t time, int64_t span)
{
    int64_t sum;
    return !__builtin_add_overflow(time, span, &sum) ? sum : span > 0 ? INT64_MAX : INT64_MIN;
}

/* Since 1970, for timestamps. It can jump. */
int64_t clock_wall(void);

/* Since some moment in the past, for deadlines. It cannot. */
int64_t clock_steady(void);

/* Like clock_steady(), but it goes on while the machine is suspended. */
int64_t clock_elapsed(void);

/* The processor time that the calling thread has used. It costs a system call. */
int64_t clock_thread(void);

/* Whether under a microsecond has passed since it last said no. It asks the processor's counter,
 * for a third of the cost of a clock, and always says no where there is none. `*mark` starts at 0.
 */
static inline bool clock_has_barely_moved(uint64_t *mark)
{
#ifdef __x86_64__
    uint64_t cycles = __builtin_ia32_rdtsc();
    if (cycles - *mark < 1000)
        return true;
    *mark = cycles;
#else
    *mark = 0;
#endif
    return false;
}

/* What to add to clock_steady() or clock_elapsed() to get clock_wall(). It changes only when that
 * one jumps. */
int64_t clock_epoch(int64_t (*clock)(void));

/* Sleeps until clock_steady() reaches `deadline`, or a signal is handled. */
void clock_sleep_until(int64_t deadline);
