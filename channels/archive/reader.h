/* What the SQLite extension needs of a reader, beyond archive.h. */
#pragma once

#include "channels/archive/archive.h"

/* For a file of any name. */
rn_status archive_reader_open_file(const char *path, struct archive_reader **opened,
                                   struct error *error);

/* The seq of the last event stored by now. */
rn_status archive_reader_last_seq(struct archive_reader *reader, uint64_t *seq,
                                  struct error *error);
