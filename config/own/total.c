/* A plug-in with one kind, which sums numbers and reports once its input is over.
 *
 *     cc -shared -fPIC -I../../include total.c -o total.so */
#include <runnel/slet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void receive(rn_slet *slet, size_t port, const rn_event *item)
{
    (void)port;
    char text[64] = "", *end;
    if (rn_event_size(item) < sizeof text)
        memcpy(text, rn_event_payload(item), rn_event_size(item));
    double number = strtod(text, &end), *total = rn_slet_state(slet);
    if (end == text || *end)
        rn_slet_reject(slet, "the payload is not a number");
    else
        *total += number * rn_slet_real(slet, "scale");
}

static void finish(rn_slet *slet)
{
    char text[64];
    snprintf(text, sizeof text, "%g", *(double *)rn_slet_state(slet));
    rn_slet_emit(slet, 0, NULL, text, strlen(text), NULL);
}

static void save(rn_slet *slet)
{
    rn_slet_save(slet, rn_slet_state(slet), sizeof(double));
}

static void restore(rn_slet *slet, const void *saved, size_t size)
{
    if (size == sizeof(double))
        memcpy(rn_slet_state(slet), saved, size);
    else
        rn_slet_fail(slet, "what was saved is not a total");
}

static const rn_kind total = {
    .name = "total",
    .help = "Sums numbers.",
    .inputs = RN_NAMES("in"),
    .outputs = RN_NAMES("out"),
    .properties = (const rn_property[]){{"scale", "a factor", RN_REAL, .fallback = "1"}, {0}},
    .state_size = sizeof(double),
    .receive = receive,
    .finish = finish,
    .save = save,
    .restore = restore,
};

RN_PLUGIN(&total);
