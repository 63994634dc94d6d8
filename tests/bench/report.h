/* The report, in Markdown on stdout. */
#pragma once

#include "tests/bench/results.h"

void report_heading(void);
void report_row(const struct row *row, const struct results *results);

/* Returns how many there were. */
size_t report_failures(const struct results *results);

void report_method(unsigned runs);
