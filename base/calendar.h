/* Arithmetic on the Gregorian calendar, without libc's global zone. Day 0 is 1970-01-01. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    SECONDS_PER_DAY = 86400
};

struct date {
    int year, month, day; /* Months and days count from 1. */
};

/* Rounds down, also below zero. `divisor` is positive. */
static inline int64_t floor_divide(int64_t value, int64_t divisor)
{
    return value / divisor - (value % divisor < 0);
}

static inline bool is_leap_year(int year)
{
    return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
}

static inline int days_in_month(int year, int month)
{
    return month == 2 ? 28 + is_leap_year(year) : 30 + (month + month / 8) % 2;
}

/* Both conversions let years start in March, which puts the leap day last, and gives each run of
 * five months 153 days. They hold from the year 1 on. */
enum {
    DAYS_BEFORE_1970 = 719468,
    DAYS_PER_400_YEARS = 146097,
    DAYS_PER_4_YEARS = 1461,
};

static inline int64_t day_of_date(struct date date)
{
    int64_t year = date.year - (date.month < 3), month = (date.month + 9) % 12;
    return year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + date.day - 1 -
           DAYS_BEFORE_1970;
}

static inline struct date date_of_day(int64_t day)
{
    int64_t quarters = 4 * (day + DAYS_BEFORE_1970) + 3;
    int century = (int)(quarters / DAYS_PER_400_YEARS);
    int in_century = (int)(quarters % DAYS_PER_400_YEARS) | 3;
    int in_year = in_century % DAYS_PER_4_YEARS / 4;
    int month = (5 * in_year + 2) / 153;
    return (struct date){.year = 100 * century + in_century / DAYS_PER_4_YEARS + (month >= 10),
                         .month = (month + 2) % 12 + 1,
                         .day = in_year - (153 * month + 2) / 5 + 1};
}
