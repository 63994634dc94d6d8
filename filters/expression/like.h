/* SQL's LIKE: `%` stands for any characters and `_` for one, and case matters. */
#pragma once

#include "base/bytes.h"

/* `escape` is one character, or none. Counts its work off `*steps_left`, and gives up once that is
 * negative. The work is at most the product of the two sizes. */
bool like_matches(struct bytes text, struct bytes pattern, struct bytes escape,
                  int64_t *steps_left);
