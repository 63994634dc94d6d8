/* How a node trades memory for speed. The full build spends it, and the minimal one saves it. */
#pragma once

/* Before any thread starts. */
void footprint_tune_heap(void);

/* After each stage of starting, most of whose code never runs again. */
void footprint_shed_code(void);
