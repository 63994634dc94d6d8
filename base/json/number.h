/* Decimal text to numbers and back, correctly rounded and the same in every locale. */
#pragma once

#include "base/bytes.h"

struct number {
    bool is_integer;
    union {
        int64_t integer;
        double real;
    };
};

/* Reads the whole text. Beyond JSON's numbers, it takes `+1`, `007`, `.5` and `5.`. Digits alone
 * give an integer if they fit one. What is too large for a double becomes infinite. */
bool number_parse(struct bytes text, struct number *number);

enum {
    NUMBER_MAX_SIZE = 32
};

/* Each writes at most NUMBER_MAX_SIZE bytes of JSON, and returns how many. A real must be finite,
 * and gets the fewest digits that read back as the same value. */
size_t number_format_integer(int64_t value, char *out);
size_t number_format_real(double value, char *out);
