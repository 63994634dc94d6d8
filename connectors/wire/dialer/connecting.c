/* From choosing a broker to greeting it, and saying why that failed. */
#include "base/open_files.h"
#include "connectors/wire/dialer/state.h"
#include "connectors/wire/owner.h"

#include <errno.h>
#include <zmq.h>

#define REDIAL_AFTER (75 * MILLISECOND)

enum {
    CUTS_TO_SUSPECT_KEY = 8,
    DESCRIPTORS_TO_DIAL = 8,
};

void dialer_enter(struct dialer *dialer, int state)
{
    dialer->state = state;
    dialer->beats_in_state = dialer->beats_unheard = 0;
}

void dialer_close_sockets(struct dialer *dialer)
{
    race_stop(&dialer->race);
    stripes_close(&dialer->stripes);
    braid_destroy(&dialer->braid);
    dealer_close(&dialer->dealer);
}

/* libzmq also gives EMFILE when it has its own limit of sockets, which only a node can reach. */
static void note_failure_to_dial(struct dialer *dialer, int cause)
{
    struct error *trouble = &dialer->trouble;
    if (cause != EMFILE)
        error_set(trouble, "%s", zmq_strerror(cause));
    else if (open_files_check_room(DESCRIPTORS_TO_DIAL, trouble) == RN_OK)
        error_set(trouble, "the node has its limit of %d sockets; move some meshes to another",
                  zmq_ctx_get(dialer->race.zeromq, ZMQ_MAX_SOCKETS));
    error_prefix(trouble, "cannot dial %s: ", dialer->chosen->endpoint);
    dialer->trouble_status = RN_UNREACHABLE;
}

void dialer_dial(struct dialer *dialer, struct entrant *chosen)
{
    dialer_close_sockets(dialer);
    dialer->chosen = chosen;
    dialer->dealer =
        dealer_dial(dialer->race.zeromq, chosen->endpoint, &chosen->pass, dialer->epoll);
    if (!dialer->dealer)
        note_failure_to_dial(dialer, errno);
    dialer_enter(dialer, dialer->dealer ? CONNECTING : RESTING);
    chosen->refusals++; /* Until it proves otherwise. */
}

/* Afresh for each attempt, as a node makes a new secret for its owner at each start. */
static void complete_pass(const struct dialer *dialer, struct entrant *entrant)
{
    const struct credentials *users = dialer->credentials;
    bool encrypts = key_is_set(&entrant->given.node);
    struct pass owners;
    entrant->pass = entrant->given;
    if (key_is_set(&entrant->given.secret))
        return;
    if (dialer->claims_ownership && !(encrypts && users && users->is_chosen) &&
        owner_find_pass(entrant->endpoint, &owners) &&
        (!encrypts || keys_are_equal(&entrant->given.node, &owners.node)))
        entrant->pass = owners;
    else if (encrypts && users)
        entrant->pass.secret = users->secret;
}

void dialer_start_over(struct dialer *dialer)
{
    for (size_t i = 0; i < dialer->race.count; i++)
        complete_pass(dialer, &dialer->race.entrants[i]);
    if (dialer->race.count == 1) {
        dialer_dial(dialer, dialer->race.entrants);
        return;
    }
    dialer_close_sockets(dialer);
    race_start(&dialer->race);
    dialer_enter(dialer, CHOOSING);
}

static void greet(struct dialer *dialer)
{
    struct buffer options = {0}, secret = {0};
    const struct pass *pass = &dialer->chosen->pass;
    dealer_end_watch(dialer->dealer);
    dialer->cuts = 0;
    if (key_is_set(&pass->secret) && !key_is_set(&pass->node)) {
        key_write(&secret, &pass->secret);
        options_append(&options, OWNER_OPTION, buffer_bytes(&secret));
        buffer_release(&secret);
    }
    if (dialer->credentials && dialer->credentials->password && key_is_set(&pass->node) &&
        !key_is_set(&pass->secret)) {
        options_append(&options, USER_OPTION, bytes_of(dialer->credentials->user));
        options_append(&options, PASSWORD_OPTION, bytes_of(dialer->credentials->password));
        dialer->trouble_status =
            FAIL(&dialer->trouble, RN_UNREACHABLE, "the broker at %s has yet to check the password",
                 dialer->chosen->endpoint);
    }
    if (dialer->events->greet)
        dialer->events->greet(dialer->context, &options);
    dialer_enter(dialer, GREETING);
    dialer->asked_at = clock_elapsed();
    dialer_transmit(dialer, &(struct message){.type = MESSAGE_HELLO,
                                              .id = ++dialer->epoch,
                                              .code = PROTOCOL_VERSION,
                                              .count = DEFAULT_WINDOW,
                                              .flags = carriage_capabilities(dialer->carriage),
                                              .text = bytes_of(PROTOCOL_NAME),
                                              .options = buffer_bytes(&options)});
    buffer_release(&options);
}

void dialer_give_up(struct dialer *dialer, rn_status status, struct bytes reason)
{
    bool was_open = dialer->state == OPEN;
    bool refused = was_open ? status == RN_REFUSED : status != RN_UNREACHABLE;
    dialer->is_dismissed =
        status == RN_REFUSED && key_is_set(&dialer->chosen->pass.node) && dialer->race.count == 1;
    dialer->trouble_status = refused ? RN_REFUSED : RN_UNREACHABLE;
    error_set(&dialer->trouble, "%s the broker at %s: %.*s",
              refused    ? "refused by"
              : was_open ? "lost"
                         : "cannot reach",
              dialer->chosen->endpoint, BYTES_ARGS(reason));
    dialer_enter(dialer, RESTING);
    if (was_open) {
        dialer->next_beat = 0;
        dialer->events->lost(dialer->context, status);
    }
}

void dialer_take_bye(struct dialer *dialer, const struct message *bye)
{
    const struct pass *pass = &dialer->chosen->pass;
    bool gave_nothing = key_is_set(&pass->node) && !key_is_set(&pass->secret) &&
                        !(dialer->credentials && dialer->credentials->password);
    dialer_give_up(
        dialer, (rn_status)bye->code,
        gave_nothing && bye->code == RN_REFUSED
            ? bytes_of("it admits only users that it knows; set $RUNNEL_USER and "
                       "$RUNNEL_PASSWORD, or give its owner the line that runnel keygen prints")
            : bye->text);
}

static const char *refusal_in(struct dialer *dialer, enum attempt attempt)
{
    bool encrypts = key_is_set(&dialer->chosen->pass.node);
    dialer->cuts = attempt == ATTEMPT_CUT_SHORT ? dialer->cuts + 1 : 0;
    if (attempt == ATTEMPT_TURNED_AWAY && !key_is_set(&dialer->chosen->pass.secret))
        return "it admits only keys that it knows; make one with runnel keygen, and give its owner "
               "the line that it prints";
    if (attempt == ATTEMPT_TURNED_AWAY && !key_is_set(&dialer->chosen->given.secret))
        return "it does not know this key; give its owner what runnel keygen --show prints";
    if (attempt == ATTEMPT_TURNED_AWAY)
        return "it does not know this key or token; ask its owner for a new URI";
    if (attempt == ATTEMPT_MISMATCHED)
        return encrypts ? "that listener does not encrypt; name one that does, or leave out ?k="
                        : "that listener encrypts; use a URI with ?k=, from runnel share or the "
                          "node's status";
    if (encrypts && dialer->cuts >= CUTS_TO_SUSPECT_KEY)
        return "it breaks off the handshake, so it is not the node whose key the URI has, or that "
               "listener does not encrypt";
    if (dialer->cuts >= CUTS_TO_SUSPECT_KEY) /* So does a tunnel, while its far end is down. */
        dialer->trouble_status = FAIL(&dialer->trouble, RN_UNREACHABLE,
                                      "no broker answers at %s, or that listener encrypts and "
                                      "needs a URI with ?k=",
                                      dialer->chosen->endpoint);
    return NULL;
}

void dialer_check_attempt(struct dialer *dialer, int64_t now)
{
    enum attempt attempt = dealer_attempt(dialer->dealer);
    const char *refusal = attempt == ATTEMPT_PENDING ? NULL : refusal_in(dialer, attempt);
    if (refusal) {
        dialer_give_up(dialer, RN_REFUSED, bytes_of(refusal));
    } else if (attempt != ATTEMPT_PENDING) {
        dialer_enter(dialer, RESTING);
        dialer->next_beat = now + REDIAL_AFTER;
    }
}

bool dialer_check_connection(struct dialer *dialer)
{
    enum dealer_state state = dealer_state(dialer->dealer);
    if (state == DEALER_HAS_MORE)
        return true;

    bool connected = state == DEALER_CONNECTED;
    if (connected && dialer->state == CONNECTING) {
        greet(dialer);
        return true;
    }
    if (!connected && dialer->state == OPEN)
        dialer_give_up(dialer, RN_UNREACHABLE, bytes_of("the connection closed"));
    else if (!connected && dialer->state == GREETING)
        dialer_give_up(dialer, RN_UNREACHABLE,
                       bytes_of("it closed the connection without answering"));
    return false;
}
