#include "slets/taps.h"

#include "base/memory.h"
#include "channels/topic.h"

struct pattern {
    struct list_node node;
    size_t size;
    char text[];
};

static void add(struct taps *taps, struct bytes text)
{
    struct pattern *pattern = memory_zeroed(sizeof *pattern + text.size);
    pattern->size = text.size;
    memcpy(pattern->text, text.data, text.size);
    list_append(&taps->patterns, &pattern->node);
}

static void remove_one(struct taps *taps, struct bytes text)
{
    list_each (pattern, &taps->patterns, struct pattern, node) {
        if (bytes_equal(text, (struct bytes){pattern->text, pattern->size})) {
            list_remove(&taps->patterns, &pattern->node);
            free(pattern);
            return;
        }
    }
}

void taps_change(struct taps *taps, struct bytes pattern, bool is_added)
{
    pthread_mutex_lock(&taps->lock);
    (is_added ? add : remove_one)(taps, pattern);
    taps->generation++;
    pthread_mutex_unlock(&taps->lock);
}

bool taps_want(struct taps *taps, struct bytes topic)
{
    bool is_wanted = false;
    pthread_mutex_lock(&taps->lock);
    list_each (pattern, &taps->patterns, struct pattern, node)
        is_wanted |= pattern_matches((struct bytes){pattern->text, pattern->size}, topic);
    pthread_mutex_unlock(&taps->lock);
    return is_wanted;
}
