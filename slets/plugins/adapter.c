#include "slets/plugins/adapter.h"

#include "base/clock.h"
#include "channels/topic.h"
#include "connectors/client/state.h"

struct rn_slet {
    struct slet *slet;
    const rn_kind *kind;
    void *state;

    struct items **out; /* For each port. */
    size_t ports;
    struct buffer attributes;
    const struct event *received; /* Within receive(). */
    struct event_strings strings;
    struct items *unreceived; /* The rest of the batch in which it failed. */
    struct buffer *saved;     /* Within save(). */

    int64_t due; /* By slet_steady(), or NEVER. */
    bool has_ticked, has_rejected, has_failed;
    struct error failure;
};

/* What a plug-in may ask */

void *rn_slet_state(rn_slet *slet)
{
    return slet->state;
}

static const struct setting *setting_of(const rn_slet *slet, const char *name, rn_type *type)
{
    const rn_property *properties = slet->kind->properties;
    for (size_t i = 0; properties && properties[i].name; i++) {
        if (strcmp(properties[i].name, name) == 0 && slet->slet->settings[i].text) {
            *type = properties[i].type;
            return &slet->slet->settings[i];
        }
    }
    static const struct setting none;
    *type = RN_TEXT;
    return &none;
}

const char *rn_slet_text(rn_slet *slet, const char *property)
{
    return setting_of(slet, property, &(rn_type){0})->text;
}

int64_t rn_slet_integer(rn_slet *slet, const char *property)
{
    rn_type type;
    const struct setting *setting = setting_of(slet, property, &type);
    if (type == RN_INTEGER || type == RN_DURATION || type == RN_SIZE)
        return (int64_t)setting->number;
    return type == RN_FLAG && setting->flag;
}

double rn_slet_real(rn_slet *slet, const char *property)
{
    rn_type type;
    const struct setting *setting = setting_of(slet, property, &type);
    return type == RN_REAL ? *(const double *)setting->compiled
                           : (double)rn_slet_integer(slet, property);
}

static const char *port_name(const char *const *names, size_t port)
{
    for (; names && *names && port; port--)
        names++;
    return names ? *names : NULL;
}

const char *rn_slet_input(rn_slet *slet, size_t port)
{
    return port_name(slet->slet->inputs, port);
}

const char *rn_slet_output(rn_slet *slet, size_t port)
{
    return port_name(slet->slet->outputs, port);
}

/* The content type is not inherited, as the payload may be another. */
static rn_status wrap(rn_slet *slet, struct event *item, const rn_envelope *envelope,
                      struct error *error)
{
    if (envelope->size != sizeof *envelope || envelope->flags & ~(unsigned)(RN_RETAIN | RN_DURABLE))
        return FAIL(error, RN_INVALID, "the envelope is not from RN_ENVELOPE()");
    struct buffer *attributes = &slet->attributes;
    attributes->size = 0;
    for (struct reader rest = reader_of(item->attributes); rest.rest.size;) {
        enum attribute tag = (enum attribute)read_varint(&rest);
        struct bytes value = read_sized(&rest);
        if (tag != ATTRIBUTE_CONTENT_TYPE && !(tag == ATTRIBUTE_HEADER && envelope->headers))
            attributes_append(attributes, tag, value);
    }
    if (envelope->content_type)
        attributes_append(attributes, ATTRIBUTE_CONTENT_TYPE, bytes_of(envelope->content_type));
    for (const char *const *header = envelope->headers; header && header[0]; header += 2) {
        if (!header[1])
            return FAIL(error, RN_INVALID, "header \"%s\" has no value", header[0]);
        attributes_append_header(attributes, bytes_of(header[0]), bytes_of(header[1]));
    }
    item->attributes = buffer_bytes(attributes);
    item->flags |= envelope->flags;
    item->time = envelope->time ? *envelope->time : item->time;
    return event_check_size(item, error);
}

void rn_slet_emit(rn_slet *slet, size_t port, const char *topic, const void *payload, size_t size,
                  const rn_envelope *envelope)
{
    struct event item = {.topic = bytes_of(slet->kind->name)};
    if (slet->received)
        item = *slet->received;
    else
        item.published = item.time = slet_time(slet->slet);
    item.topic = topic ? bytes_of(topic) : item.topic;
    item.payload = (struct bytes){payload, size};

    struct error error;
    if (port >= slet->ports) {
        rn_slet_reject(slet, "it was emitted to a port that the slet does not have");
    } else if ((topic && topic_check(item.topic, &error) != RN_OK) ||
               wrap(slet, &item, envelope ? envelope : RN_ENVELOPE(), &error) != RN_OK) {
        rn_slet_reject(slet, error.message);
    } else {
        items_add(&slet->out[port], &item);
        if (!slet->slet->inputs)
            slet_count_in(slet->slet, 1);
    }
}

void rn_slet_reject(rn_slet *slet, const char *reason)
{
    slet_reject(slet->slet, 1, reason);
    slet->has_rejected = true;
}

void rn_slet_fail(rn_slet *slet, const char *reason)
{
    if (!slet->has_failed)
        error_set(&slet->failure, "%s", reason);
    slet->has_failed = true;
}

void rn_slet_log(rn_slet *slet, const char *line)
{
    slet_log(slet->slet, bytes_of(line));
}

int64_t rn_slet_time(rn_slet *slet)
{
    return slet_time(slet->slet);
}

void rn_slet_set_timer(rn_slet *slet, int64_t delay)
{
    int64_t now = slet_steady(slet->slet);
    bool is_last = slet->slet->host->once && !slet->slet->inputs && delay > 0 && slet->has_ticked;
    slet->due = is_last || delay >= NEVER - now ? NEVER : now + (delay > 0 ? delay : 0);
}

void rn_slet_save(rn_slet *slet, const void *bytes, size_t size)
{
    if (slet->saved)
        buffer_append(slet->saved, (struct bytes){bytes, size});
}

/* What the runtime calls */

/* Acts on what the plug-in has asked for. */
static void settle(rn_slet *self)
{
    for (size_t port = 0; port < self->ports; port++)
        slet_emit(self->slet, port, &self->out[port]);
    int64_t delay = self->due - slet_steady(self->slet);
    if (self->has_failed)
        slet_crash(self->slet, self->failure.message);
    else if (delay <= 0)
        slet_wake(self->slet);
    else if (self->due != NEVER)
        slet_wake_after(self->slet, delay);
}

static rn_status outcome_of(const rn_slet *self, struct error *error)
{
    return self->has_failed ? FAIL(error, RN_INVALID, "%s", self->failure.message) : RN_OK;
}

static rn_status open_slet(struct slet *slet, struct error *error)
{
    rn_slet *self = slet->state;
    *self = (rn_slet){slet, ((const struct adapter *)slet->kind)->foreign, .due = NEVER};
    while (rn_slet_output(self, self->ports))
        self->ports++;
    self->out = memory_zeroed(self->ports * sizeof *self->out);
    self->state = memory_zeroed(self->kind->state_size);
    if (self->kind->open)
        self->kind->open(self);
    return outcome_of(self, error);
}

static void receive(struct slet *slet, size_t port, struct items *items)
{
    rn_slet *self = slet->state;
    size_t next = 0, taken = 0;
    self->strings.topic = (struct bytes){0}; /* An earlier batch may have had this one's address. */
    while (next < items->count && !self->has_failed) {
        self->received = &items->events[next++];
        self->has_rejected = false;
        self->kind->receive(self, port, &(rn_event){self->received, .strings = &self->strings});
        if (self->has_failed)
            rn_slet_reject(self, "the slet failed on it");
        taken += !self->has_rejected;
    }
    if (!slet->outputs)
        slet_count_out(slet, taken);

    /* What is surrendered comes back to the first port. */
    for (; next < items->count; next++) {
        self->received = &items->events[next];
        if (port == 0)
            items_add(&self->unreceived, self->received);
        else
            rn_slet_reject(self, "the slet failed on an item before it");
    }
    self->received = NULL;
    settle(self);
}

static enum progress work(struct slet *slet)
{
    rn_slet *self = slet->state;
    if (self->due <= slet_steady(slet)) {
        self->due = NEVER;
        self->has_ticked = true;
        if (self->kind->timer)
            self->kind->timer(self);
    }
    settle(self);
    return !slet->inputs && self->due == NEVER && !self->has_failed ? SLET_ENDED : SLET_WAITING;
}

static void finish(struct slet *slet)
{
    rn_slet *self = slet->state;
    self->kind->finish(self);
    settle(self);
}

static void surrender(struct slet *slet, struct items **items)
{
    rn_slet *self = slet->state;
    *items = self->unreceived;
    self->unreceived = NULL;
}

static void save(struct slet *slet, struct buffer *state)
{
    rn_slet *self = slet->state;
    self->saved = state;
    self->kind->save(self);
    self->saved = NULL;
    if (self->has_failed)
        slet_crash(slet, self->failure.message);
}

static rn_status restore(struct slet *slet, struct bytes state, struct error *error)
{
    rn_slet *self = slet->state;
    self->kind->restore(self, state.data, state.size);
    rn_status status = outcome_of(self, error);
    self->has_failed = false; /* What follows is for the runtime to say. */
    return status;
}

static void close_slet(struct slet *slet)
{
    rn_slet *self = slet->state;
    if (self->kind->close)
        self->kind->close(self);
    for (size_t port = 0; port < self->ports; port++)
        items_release(&self->out[port]);
    items_release(&self->unreceived);
    event_strings_release(&self->strings);
    buffer_release(&self->attributes);
    free(self->out);
    free(self->state);
}

void adapter_bind(struct adapter *adapter)
{
    adapter->kind = (struct slet_kind){
        .descriptor = adapter->kind.descriptor,
        .state_size = sizeof(rn_slet),
        .open = open_slet,
        .close = close_slet,
        .receive = receive,
        .work = work,
        .finish = adapter->foreign->finish ? finish : NULL,
        .surrender = surrender,
        .save = adapter->foreign->save ? save : NULL,
        .restore = adapter->foreign->restore ? restore : NULL,
    };
}
