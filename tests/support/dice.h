/* Seeded randomness for property tests (splitmix64), so that a failure repeats exactly. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct dice {
    uint64_t state;
};

static inline uint64_t dice_roll(struct dice *dice)
{
    uint64_t mixed = dice->state += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
    return mixed ^ mixed >> 31;
}

static inline uint64_t dice_below(struct dice *dice, uint64_t bound)
{
    return dice_roll(dice) % bound;
}

static inline bool dice_one_in(struct dice *dice, uint64_t chances)
{
    return dice_below(dice, chances) == 0;
}

#define DICE_PICK(dice, array) ((array)[dice_below((dice), sizeof(array) / sizeof((array)[0]))])
