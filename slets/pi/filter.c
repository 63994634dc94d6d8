/* The processor that stands for every kind of filter. */
#include "slets/slet.h"

static void receive(struct slet *slet, size_t port, struct items *items)
{
    (void)port;
    struct passage *passage = slet->host->passage;
    struct items *out = NULL;
    bool untouched = true; /* So far, and then nothing has been copied. */

    for (size_t i = 0; i < items->count; i++) {
        passage_begin(passage, &items->events[i]);
        enum verdict verdict = slet->filter->apply(slet->settings, passage);
        if (untouched && verdict == VERDICT_PASS)
            continue;
        for (size_t earlier = 0; untouched && earlier < i; earlier++)
            items_add(&out, &items->events[earlier]);
        untouched = false;

        if (verdict == VERDICT_REJECT)
            slet_reject(slet, 1, passage->reason.message);
        else if (verdict != VERDICT_DROP)
            items_add(&out, &passage->item);
    }
    if (untouched)
        out = items_share(items);
    slet_emit(slet, 0, &out);
}

static enum nature nature(const struct slet *slet)
{
    (void)slet;
    return NATURE_STATELESS;
}

const struct slet_kind filter_slet = {.receive = receive, .nature = nature};
