/* What routing costs each broker as a regular hierarchy grows. docs/performance.md has the method.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Prints a Markdown table for 100 brokers, 1,000 and so on up to `largest`. False if ten times the
 * brokers, with the same interests, cost each more than three times the state; or if a network
 * failed to carry an event to all who wanted it. */
bool scale_report(size_t largest);
