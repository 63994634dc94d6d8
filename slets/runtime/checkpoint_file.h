/* The SQLite file in the data folder that holds each durable mesh's last checkpoint. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct checkpoint_file;

/* Nothing is made on the disk before the first write. */
struct checkpoint_file *checkpoint_file_new(const char *folder);
void checkpoint_file_destroy(struct checkpoint_file **file);

/* Shows each checkpoint to `use`. One that is damaged, or for which that returns false, is copied
 * to a table of those set aside. */
typedef bool checkpoint_user(void *context, const char *mesh, struct bytes checkpoint);
rn_status checkpoint_file_read(struct checkpoint_file *file, checkpoint_user *use, void *context,
                               struct error *error);

/* Each returns once the change is synced. */
rn_status checkpoint_file_write(struct checkpoint_file *file, const char *mesh,
                                struct bytes checkpoint, struct error *error);
rn_status checkpoint_file_erase(struct checkpoint_file *file, const char *mesh,
                                struct error *error);

uint64_t checkpoint_digest(struct bytes checkpoint);
