#include "base/open_files.h"
#include "connectors/wire/dialer/state.h"
#include "connectors/wire/endpoint.h"

#include <errno.h>
#include <sys/epoll.h>
#include <unistd.h>

/* Silence is counted in beats, not by the clock, so that a process that was itself suspended does
 * not blame the broker. */
#define BEAT (500 * MILLISECOND)

enum {
    BEATS_TO_PING = 4,
    BEATS_TO_GIVE_UP = 10,
    BEATS_TO_GIVE_UP_AT_MOST = 120,
    BEATS_TO_TRY_ANOTHER = 6,
    ENDPOINTS_MAX = 64,
    RECEIVES_PER_POLL = 1024,
};

static void beat_while_open(struct dialer *dialer)
{
    if (dialer->beats_unheard >= dialer->beats_to_give_up) {
        /* A young session that falls silent may be one large event on a slow line. */
        bool young = dialer->beats_in_state < BEATS_TO_GIVE_UP_AT_MOST;
        if (!young)
            dialer->beats_to_give_up = BEATS_TO_GIVE_UP;
        else if (dialer->beats_to_give_up < BEATS_TO_GIVE_UP_AT_MOST)
            dialer->beats_to_give_up += BEATS_TO_GIVE_UP;
        dialer_give_up(dialer, RN_UNREACHABLE, bytes_of("it stopped answering"));
    } else if (dialer->stripes.is_broken && dialer->stripes.beats_broken++) {
        /* Not at once, as a BYE may be under way on the first. */
        dialer_give_up(dialer, RN_UNREACHABLE, bytes_of("one of the connections closed"));
    } else if (dialer->beats_in_state % BEATS_TO_PING == 0) {
        dialer_ping(dialer);
    }
}

static void beat(struct dialer *dialer)
{
    dialer->beats_in_state++;
    dialer->beats_unheard++;
    if (dialer->state == OPEN)
        beat_while_open(dialer);
    else if (dialer->state == RESTING ||
             dialer->beats_in_state >=
                 (dialer->race.count > 1 ? BEATS_TO_TRY_ANOTHER : BEATS_TO_GIVE_UP))
        dialer_start_over(dialer);
}

/* An owner that does not watch the descriptor would make an answer seem slower than it was. So it
 * is asked to look often, and most often just after asking and around when one is expected. Looking
 * only then would never show that answers have got quicker. */
static int64_t next_look(const struct dialer *dialer, int64_t now)
{
    int64_t wait = BEAT;
    if (dialer->state == CHOOSING && dialer->race.ends_at != NEVER) {
        wait = MILLISECOND;
    } else if (dialer->asked_at && (dialer->state == GREETING || dialer->state == OPEN)) {
        int64_t waited = clock_elapsed() - dialer->asked_at;
        int64_t left = (dialer->state == OPEN ? dialer->gauge.least_trip : 0) - waited;
        wait = (left < 0 ? -left / 4 : (left < waited ? left : waited) / 2) + 200 * MICROSECOND;
    } else if (dialer->state == CONNECTING && dialer->race.count > 1) {
        wait = 5 * MILLISECOND; /* It has just answered a probe. */
    }
    return now + wait < dialer->next_beat ? now + wait : dialer->next_beat;
}

int64_t dialer_poll(struct dialer *dialer, int64_t now)
{
    if (now >= dialer->next_beat) {
        bool first = dialer->next_beat < 0;
        dialer->next_beat = now + BEAT;
        first ? dialer_start_over(dialer) : beat(dialer);
    }
    struct entrant *nearest = dialer->state == CHOOSING ? race_poll(&dialer->race, now) : NULL;
    if (nearest)
        dialer_dial(dialer, nearest);

    unsigned received = 0;
    while (dialer->dealer && dialer->state != RESTING) {
        bool is_busy = dealer_receive(dialer->dealer, dialer_take_parcel, dialer);
        if (dialer_poll_stripes(dialer) || is_busy) {
            if (++received == RECEIVES_PER_POLL)
                return now;
        } else if (!dialer_check_connection(dialer)) {
            break;
        }
    }
    if (dialer->state == CONNECTING)
        dialer_check_attempt(dialer, now);
    if (dialer->state == RESTING)
        dialer_close_sockets(dialer);
    dialer->has_sent = false;
    return next_look(dialer, now);
}

static void add_entrant(struct race *race, struct bytes endpoint, struct pass pass)
{
    race->entrants = memory_resize(race->entrants, (race->count + 1) * sizeof *race->entrants);
    race->entrants[race->count++] =
        (struct entrant){.endpoint = memory_string(endpoint.data, endpoint.size), .given = pass};
}

static rn_status parse_endpoints(const char *list, struct race *race, struct error *error)
{
    /* A node's own clients are given its inproc endpoint, which users cannot name. */
    if (bytes_start_with(bytes_of(list), "inproc://")) {
        add_entrant(race, bytes_of(list), (struct pass){0});
        return RN_OK;
    }
    rn_status status = RN_OK;
    for (const char *next = list; next && status == RN_OK;) {
        if (race->count == ENDPOINTS_MAX)
            return FAIL(error, RN_INVALID, "too many brokers; name at most %d", ENDPOINTS_MAX);
        next += strspn(next, " ");
        const char *comma = strchr(next, ',');
        struct bytes text = {next, comma ? (size_t)(comma - next) : strlen(next)};
        struct buffer endpoint = {0};
        struct pass pass;
        status = address_parse(text, &endpoint, &pass, error);
        if (status == RN_OK)
            add_entrant(race, buffer_bytes(&endpoint), pass);
        buffer_release(&endpoint);
        next = comma ? comma + 1 : NULL;
    }
    return status;
}

static void note_no_answer(struct dialer *dialer)
{
    struct buffer list = {0};
    for (size_t i = 0; i < dialer->race.count; i++)
        buffer_printf(&list, "%s%s", i ? "," : "", dialer->race.entrants[i].endpoint);
    dialer->trouble_status =
        FAIL(&dialer->trouble, RN_UNREACHABLE,
             "no broker answers at %s; start one with \"runnel run\", or name another",
             buffer_string(&list));
    buffer_release(&list);
}

rn_status dialer_new(void *zeromq, const char *endpoints, const struct dialer_events *events,
                     void *context, struct dialer **dialer, struct error *error)
{
    struct dialer *made = *dialer = memory_zeroed(sizeof *made);
    *made = (struct dialer){.epoll = epoll_create1(EPOLL_CLOEXEC),
                            .events = events,
                            .context = context,
                            .next_beat = -1,
                            .beats_to_give_up = BEATS_TO_GIVE_UP,
                            .time_epoch = clock_epoch(clock_elapsed)};
    made->race = (struct race){.zeromq = zeromq, .epoll = made->epoll};
    rn_status status = made->epoll < 0 ? open_files_explain_lack(errno, error)
                                       : parse_endpoints(endpoints, &made->race, error);
    if (status != RN_OK)
        dialer_destroy(dialer);
    else
        note_no_answer(made);
    return status;
}

void dialer_claim_ownership(struct dialer *dialer)
{
    dialer->claims_ownership = true;
}

void dialer_set_carriage(struct dialer *dialer, struct carriage carriage)
{
    dialer->carriage = carriage;
}

rn_status dialer_identify(struct dialer *dialer, struct credentials *credentials,
                          struct error *error)
{
    bool are_needed = false;
    for (size_t i = 0; i < dialer->race.count; i++) {
        const struct entrant *entrant = &dialer->race.entrants[i];
        if (credentials->is_chosen && !key_is_set(&entrant->given.node))
            return FAIL(error, RN_INVALID,
                        "a key or password needs an encrypted connection; name %s by its URI with "
                        "?k=, which runnel status shows",
                        entrant->endpoint);
        are_needed |= key_is_set(&entrant->given.node) && !key_is_set(&entrant->given.secret);
    }
    dialer->credentials = credentials;
    return are_needed && !credentials->is_chosen ? credentials_find(credentials, error) : RN_OK;
}

void dialer_destroy(struct dialer **dialer)
{
    struct dialer *destroyed = *dialer;
    if (!destroyed)
        return;
    if (destroyed->state == OPEN)
        dealer_linger(destroyed->dealer);
    dialer_close_sockets(destroyed);
    if (destroyed->epoll >= 0)
        close(destroyed->epoll);
    for (size_t i = 0; i < destroyed->race.count; i++)
        free(destroyed->race.entrants[i].endpoint);
    free(destroyed->race.entrants);
    free(destroyed);
    *dialer = NULL;
}

int dialer_descriptor(const struct dialer *dialer)
{
    return dialer->epoll;
}

int dialer_socket_descriptor(const struct dialer *dialer)
{
    if (dialer->state == CHOOSING)
        return dialer->epoll;
    return dialer->dealer ? dealer_descriptor(dialer->dealer) : -1;
}

bool dialer_is_stuck(const struct dialer *dialer)
{
    return dialer->state == OPEN && dealer_is_stuck(dialer->dealer);
}

bool dialer_has_sent(const struct dialer *dialer)
{
    return dialer->has_sent;
}

void dialer_send(struct dialer *dialer, const struct message *message)
{
    if (dialer->state == OPEN)
        dialer_transmit(dialer, message);
}

void dialer_restart(struct dialer *dialer)
{
    if (dialer->state == OPEN) {
        dealer_linger(dialer->dealer);
        dialer_enter(dialer, RESTING);
    }
}

bool dialer_has_choice(const struct dialer *dialer)
{
    return dialer->race.count > 1;
}

int64_t dialer_lag(const struct dialer *dialer)
{
    return clock_elapsed() - dialer->heard_until;
}

int64_t dialer_keep_up(struct dialer *dialer, int64_t spacing)
{
    if (dialer->state != OPEN || dialer->asked_at)
        return spacing;
    int64_t left = spacing - dialer_lag(dialer);
    if (left <= 0)
        dialer_ping(dialer);
    return left > 0 ? left : spacing;
}

const struct pass *dialer_pass(const struct dialer *dialer)
{
    return &dialer->chosen->pass;
}

bool dialer_is_open(const struct dialer *dialer)
{
    return dialer->state == OPEN;
}

int64_t dialer_time(const struct dialer *dialer)
{
    return clock_elapsed() + dialer->time_epoch;
}

int64_t dialer_epoch(const struct dialer *dialer)
{
    return dialer->time_epoch;
}

bool dialer_is_dismissed(const struct dialer *dialer)
{
    return dialer->is_dismissed && dialer->trouble_status == RN_REFUSED;
}

rn_status dialer_explain(const struct dialer *dialer, struct error *error)
{
    return FAIL(error, dialer->trouble_status, "%s", dialer->trouble.message);
}
