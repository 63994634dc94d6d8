/* A guest's life, and the messages that pass between it and the broker. */
#include "base/random.h"
#include "connectors/gateways/guest/state.h"
#include "connectors/wire/credentials.h"

#include <stdio.h>

#define PING_SPACING (20 * SECOND) /* Well within a session's lease. */

struct letter *letter_of(const struct message *message)
{
    struct bytes text = message->batch ? (struct bytes){0} : message->text;
    struct letter *letter = memory_resize(NULL, sizeof *letter + text.size + 1);
    *letter = (struct letter){.message = *message};
    if (text.size)
        memcpy(letter->text, text.data, text.size);
    letter->text[text.size] = '\0';
    letter->message.text = (struct bytes){letter->text, text.size};
    letter->message.options = (struct bytes){0};
    letter->message.batch = message->batch ? batch_share(message->batch) : NULL;
    return letter;
}

void letter_destroy(struct letter **letter)
{
    if (*letter)
        batch_release(&(*letter)->message.batch);
    free(*letter);
    *letter = NULL;
}

void guest_say(struct guest *guest, struct message message)
{
    guest->guests->has_spoken = true;
    if (guest->session)
        session_receive(guest->session, &message);
}

/* Life */

static bool take_message(struct peer *peer, const struct message *message)
{
    struct guest *guest = (struct guest *)peer;
    struct feed *feed = map_get(&guest->feeds, MAP_KEY(message->id));
    bool is_in_order = message->type == MESSAGE_DELIVER || message->type == MESSAGE_GAP ||
                       (message->type == MESSAGE_END && feed && feed->is_confirmed) ||
                       (message->type == MESSAGE_PING && (guest->news.count || guest->current));
    if (message->type == MESSAGE_SUBSCRIBED && feed)
        feed->is_confirmed = true;
    list_append(is_in_order ? &guest->news : &guest->control, &letter_of(message)->node);
    guest->was_told_why |= message->type == MESSAGE_BYE;
    list_include(&guest->guests->with_input, &guest->with_input);
    return true;
}

static void note_closed(struct peer *peer)
{
    struct guest *guest = (struct guest *)peer;
    guest->session = NULL;
    guest->has_ended = true;
    if (!guest->was_told_why)
        take_message(peer, &(struct message){.type = MESSAGE_BYE,
                                             .code = RN_UNREACHABLE,
                                             .text = bytes_of("the session has ended")});
}

static void turn_away(struct guest *guest, const char *reason)
{
    session_note_turned_away(guest->guests->broker, bytes_of(guest->peer.address), reason);
    guest->has_ended = true;
    take_message(
        &guest->peer,
        &(struct message){.type = MESSAGE_BYE, .code = RN_REFUSED, .text = bytes_of(reason)});
}

static void greet(struct guest *guest, const struct caller *caller)
{
    struct buffer options = {0};
    if (caller->has_proved_before) {
        guest->peer.key = caller->key;
        guest->peer.proved_user = caller->user;
    } else if (caller->user.size && !caller->token.size) {
        options_append(&options, USER_OPTION, caller->user);
        options_append(&options, PASSWORD_OPTION, caller->password);
    }
    uint64_t window = caller->takes_bursts ? 16 * GUEST_WINDOW : GUEST_WINDOW;
    guest->session = session_open(guest->guests->broker, &guest->peer,
                                  &(struct message){.type = MESSAGE_HELLO,
                                                    .code = PROTOCOL_VERSION,
                                                    .count = window,
                                                    .text = bytes_of(PROTOCOL_NAME),
                                                    .options = buffer_bytes(&options)});
    guest->peer.proved_user = (struct bytes){0};
    buffer_release(&options);
}

struct guest *guest_new(struct guests *guests, const struct guest_events *events, void *owner,
                        const struct caller *caller)
{
    struct guest *guest = memory_zeroed(sizeof *guest);
    guest->peer = (struct peer){.send = take_message, .closed = note_closed, .is_guest = true};
    snprintf(guest->peer.address, sizeof guest->peer.address, "%.*s", BYTES_ARGS(caller->address));
    guest->peer.replaces_another = caller->replaces_another;
    guest->guests = guests;
    guest->events = events;
    guest->owner = owner;
    random_fill(guest->origin, ORIGIN_SIZE);
    list_append(&guests->all, &guest->in_all);
    guests->has_spoken = true;

    struct curve_key secret;
    if (token_read(caller->token, &secret))
        guest->peer.key = key_public(&secret);
    if (caller->token.size && !key_is_set(&guest->peer.key))
        turn_away(guest, "that is not a whole token; copy the shared URI again");
    else if (caller->must_prove && !caller->token.size && !caller->user.size)
        turn_away(guest, "this listener needs a user and a password, or a token");
    else
        greet(guest, caller);
    return guest;
}

void *guest_owner(const struct guest *guest)
{
    return guest->owner;
}

bool guest_is_surplus(const struct guest *guest)
{
    return guest->peer.is_surplus;
}

bool guest_is_author(const struct guest *guest, const struct event *event)
{
    return memcmp(event->origin, guest->origin, ORIGIN_SIZE) == 0;
}

void guest_hand_over(struct guest *guest, const struct guest_events *events, void *owner)
{
    guest->events = events;
    guest->owner = owner;
}

static void drop_letters(struct list *letters)
{
    while (letters->count)
        letter_destroy(&(struct letter *){letter_at(list_pop(letters))});
}

static void guest_free(struct guest *guest)
{
    struct guests *guests = guest->guests;
    size_t position = 0;
    for (struct feed *feed; (feed = map_next(&guest->feeds, &position)); free(feed))
        origins_release(&feed->seen);
    map_release(&guest->feeds);
    drop_letters(&guest->sealed);
    drop_letters(&guest->control);
    drop_letters(&guest->news);
    letter_destroy(&guest->current);
    batch_writer_release(&guest->open);
    buffer_release(&guest->answer);
    list_remove(&guests->destroyed, &guest->in_all);
    list_remove(&guests->with_input, &guest->with_input);
    list_remove(&guests->with_output, &guest->with_output);
    free(guest);
}

/* It stays until all that it published is settled, as the end of a session drops what is waiting.
 */
void guest_destroy(struct guest **destroyed, bool left_cleanly)
{
    struct guest *guest = *destroyed;
    if (!guest)
        return;
    *destroyed = NULL;
    guest_seal(guest);
    guest->is_destroyed = true;
    guest->left_cleanly = left_cleanly;
    guest->hurried_ticket = guest->last_ticket;
    list_remove(&guest->guests->all, &guest->in_all);
    list_append(&guest->guests->destroyed, &guest->in_all);
    list_include(&guest->guests->with_output, &guest->with_output);
    list_include(&guest->guests->with_input, &guest->with_input);
}

void guest_manage(struct guest *guest, uint64_t id, struct bytes command, struct bytes options)
{
    guest_say(guest, (struct message){
                         .type = MESSAGE_MANAGE, .id = id, .text = command, .options = options});
}

/* Turns */

static void take_answer(struct guest *guest, const struct message *answer)
{
    buffer_append(&guest->answer, answer->text);
    if (answer->flags & ANSWER_CONTINUES)
        return;
    if (guest->events->answered)
        guest->events->answered(guest, answer->id, (rn_status)answer->code,
                                buffer_bytes(&guest->answer));
    buffer_release(&guest->answer);
}

static void take_verdict(struct guest *guest, const struct letter *letter)
{
    uint64_t id = letter->message.id;
    rn_status status =
        letter->message.type == MESSAGE_END ? (rn_status)letter->message.code : RN_OK;
    if (!map_get(&guest->feeds, MAP_KEY(id)))
        return;
    if (status != RN_OK)
        guest_drop_feed(guest, id);
    if (guest->events->subscribed)
        guest->events->subscribed(guest, id, status, letter->text);
}

static void tell_control(struct guest *guest, const struct letter *letter)
{
    const struct message *message = &letter->message;
    const struct guest_events *events = guest->events;
    if (message->type == MESSAGE_WELCOME) {
        guest->window = message->count;
        list_include(&guest->guests->with_output, &guest->with_output);
    }
    if (message->type == MESSAGE_ACK)
        guest_take_ack(guest, letter);
    else if (message->type == MESSAGE_PING)
        guest_say(guest, (struct message){.type = MESSAGE_PONG, .id = message->id});
    else if (guest->is_destroyed)
        return;
    else if (message->type == MESSAGE_WELCOME && events->opened)
        events->opened(guest);
    else if (message->type == MESSAGE_SUBSCRIBED || message->type == MESSAGE_END)
        take_verdict(guest, letter);
    else if (message->type == MESSAGE_ANSWER)
        take_answer(guest, message);
    else if (message->type == MESSAGE_BYE && events->ended)
        events->ended(guest, (rn_status)message->code, letter->text);
}

/* Its last deliveries come before its end. */
static void tell(struct guest *guest)
{
    for (struct letter *letter; (letter = letter_at(guest->control.first));) {
        if (letter->message.type == MESSAGE_BYE)
            break;
        list_remove(&guest->control, &letter->node);
        tell_control(guest, letter);
        letter_destroy(&letter);
    }
    if (guest->news.count && guest->events->news && !guest->is_destroyed)
        guest->events->news(guest);
    struct letter *last = letter_at(guest->control.first);
    if (last && last->message.type == MESSAGE_BYE) {
        list_remove(&guest->control, &last->node);
        tell_control(guest, last);
        letter_destroy(&last);
    }

    if (!guest->is_destroyed || (guest->sealed.count && !guest->has_ended))
        return;
    guest->guests->has_spoken = true;
    if (guest->session)
        session_end(guest->session, guest->left_cleanly ? RN_OK : RN_UNREACHABLE, NULL);
    guest_free(guest);
}

void guests_tell(struct guests *guests)
{
    guests->has_spoken = false;
    for (size_t left = guests->with_input.count; left && guests->with_input.count; left--)
        tell(LIST_POP(&guests->with_input, struct guest, with_input));
}

void guests_send(struct guests *guests, int64_t now)
{
    while (guests->with_output.count)
        guest_send_within_window(LIST_POP(&guests->with_output, struct guest, with_output));
    if (now < guests->next_ping)
        return;
    guests->next_ping = now + PING_SPACING;
    list_each (guest, &guests->all, struct guest, in_all) {
        if (guest->window)
            guest_say(guest,
                      (struct message){.type = MESSAGE_FLUSH, .count = guest->settled_ticket});
    }
}

int64_t guests_due(const struct guests *guests)
{
    if (guests->has_spoken || guests->with_output.count || guests->with_input.count)
        return 0;
    return guests->all.count ? guests->next_ping : NEVER;
}

void guests_release(struct guests *guests)
{
    list_each (guest, &guests->destroyed, struct guest, in_all) {
        if (guest->session)
            session_end(guest->session, RN_UNREACHABLE, NULL);
        guest_free(guest);
    }
}
