/* Work that needs the archive's writer. The recorder runs it in its next job, after that job's
 * events are stored, and finishes errands in the order in which they were given. */
#pragma once

#include "base/list.h"
#include "channels/archive/archive.h"

struct errand {
    struct list_node node;
    rn_status (*run)(struct errand *errand, struct archive *archive, int64_t now);
    void (*finish)(struct errand *errand); /* On the routing thread, unless the broker stops. */
    rn_status status;
    struct error error;
};
