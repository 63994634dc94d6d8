/* Randomness from the kernel, for identities and hash seeds. */
#pragma once

#include <stddef.h>

void random_fill(void *out, size_t size);
