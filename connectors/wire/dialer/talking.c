/* What passes once the greeting has left: the welcome, pings with their clocks, and the rest. */
#include "connectors/wire/dialer/state.h"

void dialer_transmit(struct dialer *dialer, const struct message *message)
{
    struct message strand;
    unsigned stripe =
        dialer->braid ? braid_wrap(dialer->braid, message, dialer->stripes.joined + 1, &strand) : 0;
    dialer->has_sent |= dealer_send(stripe ? dialer->stripes.dealers[stripe - 1] : dialer->dealer,
                                    dialer->braid ? &strand : message);
}

void dialer_ping(struct dialer *dialer)
{
    dialer->asked_at = clock_elapsed();
    dialer_transmit(dialer,
                    &(struct message){.type = MESSAGE_PING, .id = (uint64_t)dialer->asked_at});
}

/* A broker states its clocks in its answers, and in a PING when its time has stepped. */
static void follow_clock(struct dialer *dialer, struct clocks clocks, bool is_answer)
{
    if (is_answer)
        gauge_take(&dialer->gauge, dialer->asked_at, clocks.uptime, clock_elapsed());
    if (dialer->gauge.has_measured)
        dialer->time_epoch = estimate_or_own(gauge_estimate(&dialer->gauge, clocks.epoch),
                                             clock_epoch(clock_elapsed));
}

static void take_welcome(struct dialer *dialer, const struct message *welcome)
{
    struct clocks clocks;
    dialer->gauge = (struct gauge){0};
    dialer->heard_until = dialer->asked_at;
    if (clocks_find(welcome->options, &clocks))
        follow_clock(dialer, clocks, true);

    for (size_t i = 0; i < dialer->race.count; i++)
        dialer->race.entrants[i].refusals = 0;
    dialer->is_dismissed = false;
    uint64_t agreed = welcome->flags & carriage_capabilities(dialer->carriage);
    dialer->braid = braid_new(agreed);
    for (unsigned i = 1; agreed & CAPABILITY_STRIPE && i < dialer->carriage.stripes; i++)
        stripes_add(&dialer->stripes, dialer->race.zeromq, dialer->chosen->endpoint,
                    &dialer->chosen->pass, dialer->epoll);
    dialer_enter(dialer, OPEN);
    dialer_ping(dialer); /* Now, before the connection is busy. */
    dialer->events->opened(dialer->context, welcome);
}

static void take_ping(struct dialer *dialer, const struct message *ping)
{
    struct clocks clocks;
    if (clocks_from(ping->code, ping->count, &clocks))
        follow_clock(dialer, clocks, false);
    dialer_transmit(dialer, &(struct message){.type = MESSAGE_PONG, .id = ping->id});
}

static void take_pong(struct dialer *dialer, const struct message *pong)
{
    struct clocks clocks;
    if (clocks_from(pong->code, pong->count, &clocks))
        follow_clock(dialer, clocks, true);
    dialer->heard_until = dialer->asked_at;
    dialer->asked_at = 0;
}

static void take_message(struct dialer *dialer, const struct message *message)
{
    dialer->beats_unheard = 0;
    if (message->type == MESSAGE_BYE) {
        dialer_take_bye(dialer, message);
    } else if (dialer->state == GREETING) {
        if (message->type == MESSAGE_WELCOME && message->id == dialer->epoch)
            take_welcome(dialer, message);
    } else if (message->type == MESSAGE_PING) {
        take_ping(dialer, message);
    } else if (message->type == MESSAGE_PONG && dialer->asked_at &&
               message->id == (uint64_t)dialer->asked_at) {
        take_pong(dialer, message);
    } else {
        dialer->events->received(dialer->context, message);
    }
}

void dialer_take_parcel(void *context, const struct parcel *parcel)
{
    struct dialer *dialer = context;
    if (dialer->state != GREETING && dialer->state != OPEN)
        return;
    bool is_strand = dialer->braid && parcel->message.type != MESSAGE_BYE;
    if (parcel->malformed)
        dialer_give_up(dialer, RN_UNREACHABLE, bytes_of("it does not speak Runnel's protocol"));
    else if (is_strand && !braid_take(dialer->braid, &parcel->message))
        dialer_give_up(dialer, RN_UNREACHABLE,
                       bytes_of(braid_objection(dialer->braid, &parcel->message)));
    else if (!is_strand)
        take_message(dialer, &parcel->message);
    for (struct message *next;
         is_strand && dialer->state == OPEN && (next = braid_next(dialer->braid));
         braid_free_message(&next))
        take_message(dialer, next);
}

bool dialer_poll_stripes(struct dialer *dialer)
{
    return dialer->state == OPEN &&
           stripes_poll(&dialer->stripes, dialer->dealer, dialer_take_parcel, dialer);
}
