/* The limit on a process's descriptors. */
#pragma once

/* As far as the system allows: the usual 1,024 are too few for one or two to each peer. */
void open_files_raise_limit(void);
