#include "broker/node/dial.h"

#include "base/log.h"
#include "broker/links/link.h"
#include "broker/session.h"
#include "connectors/wire/dialer.h"

#include <czmq.h>

#define COMPLAIN_AFTER (2 * SECOND)

struct dial {
    struct peer peer;
    struct broker *broker;
    const char *endpoint;
    struct dialer *dialer;
    struct session *session;
    uv_poll_t poll;
    bool readable;
    int64_t due, complain_at;
};

static bool send_to_peer(struct peer *peer, const struct message *message)
{
    dialer_send(((struct dial *)peer)->dialer, message);
    return true;
}

static void on_closed(struct peer *peer)
{
    struct dial *dial = (struct dial *)peer;
    dial->session = NULL;
    dial->complain_at = 0;
    dialer_restart(dial->dialer);
}

static void on_greet(void *context, struct buffer *options)
{
    link_introduce(((struct dial *)context)->broker, options);
}

static void on_opened(void *context, const struct message *welcome)
{
    struct dial *dial = context;
    dial->session = session_adopt(dial->broker, &dial->peer, welcome);
}

static void on_received(void *context, const struct message *message)
{
    session_receive(((struct dial *)context)->session, message);
}

static void on_lost(void *context, rn_status status)
{
    session_end(((struct dial *)context)->session, status == RN_OK ? RN_OK : RN_UNREACHABLE, NULL);
}

static const struct dialer_events events = {on_greet, on_opened, on_received, on_lost};

static void on_readable(uv_poll_t *poll, int status, int ready)
{
    (void)status, (void)ready;
    ((struct dial *)poll->data)->readable = true;
}

rn_status dial_new(struct broker *broker, uv_loop_t *loop, const char *endpoint, struct dial **dial,
                   struct error *error)
{
    struct dial *made = *dial = memory_zeroed(sizeof *made);
    made->peer = (struct peer){.send = send_to_peer, .closed = on_closed};
    made->broker = broker;
    made->endpoint = endpoint;
    rn_status status = dialer_new(zsys_init(), endpoint, &events, made, &made->dialer, error);
    if (status != RN_OK) {
        dial_destroy(dial);
        return status;
    }
    uv_poll_init(loop, &made->poll, dialer_descriptor(made->dialer));
    made->poll.data = made;
    uv_poll_start(&made->poll, UV_READABLE, on_readable);
    return RN_OK;
}

void dial_destroy(struct dial **dial)
{
    if (!*dial)
        return;
    dialer_destroy(&(*dial)->dialer);
    free(*dial);
    *dial = NULL;
}

/* Once for each outage, and not for one that is over in a moment. */
static void complain(struct dial *dial, int64_t now)
{
    if (!dial->complain_at)
        dial->complain_at = now + COMPLAIN_AFTER;
    if (now < dial->complain_at)
        return;
    struct error reason;
    if (dialer_explain(dial->dialer, &reason) == RN_REFUSED)
        log_error("link: %s", reason.message);
    else
        log_warning("link: no broker answers at %s; still trying", dial->endpoint);
    dial->complain_at = NEVER;
}

void dial_receive(struct dial *dial, int64_t now)
{
    if (!dial->readable && now < dial_deadline(dial))
        return;
    dial->readable = false;
    dial->due = dialer_poll(dial->dialer, now);
    if (!dial->session)
        complain(dial, now);
}

int64_t dial_deadline(const struct dial *dial)
{
    return dialer_has_sent(dial->dialer) ? 0 : dial->due;
}

bool dial_is_up(const struct dial *dial)
{
    return dial->session && dial->session->link->is_up;
}

void dial_report(const struct dial *dial, json_t *links)
{
    if (!dial->session)
        json_array_append_new(links, json_pack("{ss ss si si}", "peer", dial->endpoint, "state",
                                               "down", "sent", 0, "received", 0));
}
