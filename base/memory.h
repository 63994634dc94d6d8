/* Allocation that does not fail. Every queue is bounded, so running out of memory means that the
 * machine is too small for the limits; the process then says so and aborts, as libzmq would. */
#pragma once

#include <stddef.h>
#include <stdlib.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

/* All of these are released with free(). */
__attribute__((returns_nonnull)) void *memory_zeroed(size_t size);
__attribute__((returns_nonnull)) void *memory_resize(void *block, size_t size);

/* A copy with a NUL after it. */
__attribute__((returns_nonnull)) char *memory_string(const void *data, size_t size);
