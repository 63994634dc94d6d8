/* What a <channel> says of its buffer. See docs/buffers.md. */
#pragma once

#include "base/descriptor.h"
#include "channels/buffer/window.h"
#include "filters/expression.h"

struct buffer_plan {
    bool exists;                  /* If not, only the bounds count: for the windows of ports. */
    struct window_form form;      /* With neither count nor age, it is `all`. */
    const struct expression *per; /* Or NULL. */
    bool blocks, spills;
    uint64_t max_disk; /* 0 for no limit. */
    uint64_t fingerprint;
};

property_type buffer_type, buffer_keys_type;

/* For the descriptor of <channel>. */
// clang-format off
#define BUFFER_PROPERTIES                                                                          \
    {"buffer", buffer_type, "what to keep, such as last 100, last 5m, latest per room or all"},    \
    {"buffer-size", size_type, "the most memory that the buffer may take, such as 64MiB"},         \
    {"buffer-keys", buffer_keys_type, "the most keys that the buffer may have"},                   \
    {"buffer-disk", size_type, "the most disk that the buffer may take, such as 2GB"},             \
    {"overflow", text_type, "what happens when the buffer is full",                                \
     .choices = NAMES("drop-oldest", "drop-newest", "block", "spill")}
// clang-format on

/* That of a channel which says nothing. */
struct buffer_plan buffer_plan_default(void);

/* `settings` are those of a descriptor with BUFFER_PROPERTIES among its own. */
struct buffer_plan buffer_plan_read(struct checker *checker, const struct descriptor *descriptor,
                                    const struct setting *settings);

static inline bool buffer_keeps_all(const struct buffer_plan *plan)
{
    return plan->exists && !plan->form.count && !plan->form.age;
}
