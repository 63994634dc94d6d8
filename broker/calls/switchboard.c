#include "base/random.h"
#include "base/text.h"
#include "broker/calls/call.h"
#include "broker/session.h"
#include "broker/state.h"
#include "channels/part.h"

#define REVIEW_SPACING (50 * MILLISECOND)

/* The session. What comes must wait for a turn, as a peer may not call back. */

static bool take_message(struct peer *peer, const struct message *message)
{
    struct switchboard *board = (struct switchboard *)peer;
    if (message->type == MESSAGE_DELIVER) {
        struct batch *replies = batch_share(message->batch);
        buffer_append(&board->replies, MAP_KEY(replies));
        board->cost += batch_cost(replies);
    }
    board->is_listening |= message->type == MESSAGE_SUBSCRIBED;
    board->has_lost_replies |= message->type == MESSAGE_GAP;
    return true;
}

static void note_closed(struct peer *peer)
{
    struct switchboard *board = (struct switchboard *)peer;
    board->session = NULL;
    board->is_listening = false;
    board->cost = 0;
}

static void open_session(struct broker *broker)
{
    struct switchboard *board = &broker->switchboard;
    char secret[ORIGIN_SIZE];
    if (!board->reply_topic.size) {
        random_fill(secret, sizeof secret);
        random_fill(board->origin, sizeof board->origin);
        buffer_append(&board->reply_topic, bytes_of(REPLY_PREFIX));
        text_append_hex(&board->reply_topic, MAP_KEY(secret));
    }
    board->peer = (struct peer){.send = take_message, .closed = note_closed, .inside_node = true};
    board->session = session_open(broker, &board->peer,
                                  &(struct message){.code = PROTOCOL_VERSION,
                                                    .count = DEFAULT_WINDOW,
                                                    .text = bytes_of(PROTOCOL_NAME)});
    if (board->session)
        session_receive(board->session,
                        &(struct message){.type = MESSAGE_SUBSCRIBE,
                                          .id = 1,
                                          .text = buffer_bytes(&board->reply_topic)});
}

/* Calls */

void call_renumber(struct call *call)
{
    struct switchboard *board = &call->broker->switchboard;
    map_remove(&board->by_attempt, MAP_KEY(call->attempt));
    call->attempt = ++board->last_attempt;
    map_put(&board->by_attempt, MAP_KEY(call->attempt), call);
}

void call_speak(struct call *call)
{
    list_include(&call->broker->switchboard.pending, &call->in_pending);
}

static void call_destroy(struct call *call)
{
    list_remove(&call->broker->switchboard.pending, &call->in_pending);
    buffer_release(&call->service);
    buffer_release(&call->node);
    json_decref(call->request);
    free(call->refusal);
    free(call);
}

void switchboard_connect(struct subscription *subscription, const struct terms *terms)
{
    struct broker *broker = subscription->broker;
    struct call *call = subscription->call = memory_zeroed(sizeof *call);
    struct bytes node = part_address_of(terms->pattern).node;
    struct bytes parameters = terms->parameters.data ? terms->parameters : bytes_of("{}");
    *call = (struct call){.broker = broker,
                          .subscription = subscription,
                          .request = json_pack("{so? sb}", "parameters",
                                               json_stringn(parameters.data, parameters.size),
                                               "watch", terms->watches),
                          .is_watch = terms->watches,
                          .is_pinned = node.size > 0,
                          .is_resumed = terms->watches && terms->resume.received > 0,
                          .began = broker->now.steady,
                          .lifetime = terms->lifetime};
    buffer_append(&call->service, part_bare(terms->pattern));
    buffer_append(&call->node, node);
    list_append(&broker->switchboard.calls, &call->in_board);
    call_begin(call);
}

void switchboard_hang_up(struct subscription *subscription)
{
    struct call *call = subscription->call;
    if (!call)
        return;
    struct switchboard *board = &call->broker->switchboard;
    map_remove(&board->by_attempt, MAP_KEY(call->attempt));
    list_remove(&board->calls, &call->in_board);
    subscription->call = NULL;
    call->subscription = NULL;
    if (call->stage != CALL_PLACED) {
        call_destroy(call);
        return;
    }
    call->stage = CALL_OVER;
    call_speak(call);
}

/* A turn */

static void take_replies(struct switchboard *board)
{
    struct buffer replies = board->replies;
    board->replies = (struct buffer){0};
    struct batch **batches = (struct batch **)replies.data;
    for (size_t i = 0; i < replies.size / sizeof *batches; i++) {
        struct bytes attempt;
        for (struct batch_reader reader = batch_read(batches[i]); batch_next(&reader);) {
            struct call *call = event_attribute(&reader.event, ATTRIBUTE_CORRELATION, &attempt)
                                    ? map_get(&board->by_attempt, attempt)
                                    : NULL;
            if (call)
                call_take_reply(call, &reader.event);
        }
        batch_release(&batches[i]);
    }
    if (replies.size && board->session)
        session_receive(board->session,
                        &(struct message){.type = MESSAGE_CREDIT, .count = board->cost});
    buffer_release(&replies);
}

static bool is_still_allowed(struct call *call)
{
    const struct session *session = subscription_first_member(call->subscription)->session;
    struct error error;
    if (access_check(call->broker, &session->identity, ACTION_CALL, buffer_bytes(&call->service),
                     &error) == RN_OK)
        return true;
    call_end(call, RN_REFUSED, "the node's policy changed, and no longer allows the call");
    return false;
}

static void review(struct broker *broker)
{
    struct switchboard *board = &broker->switchboard;
    bool has_new_policy = board->policy_number != broker->policy_number;
    list_each (call, &board->calls, struct call, in_board) {
        if (board->has_lost_replies && call->stage == CALL_PLACED)
            call->due = 0;
        if (!has_new_policy || is_still_allowed(call))
            call_review(call);
    }
    board->has_lost_replies = false;
    board->policy_number = broker->policy_number;
    board->next_review = broker->now.steady + REVIEW_SPACING;
    if (board->session)
        session_receive(board->session, &(struct message){.type = MESSAGE_PING});
}

static bool may_speak(const struct switchboard *board)
{
    return board->pending.count && board->is_listening &&
           board->session->inbound.cost < PUBLISH_WINDOW;
}

static void speak(struct broker *broker)
{
    struct switchboard *board = &broker->switchboard;
    struct buffer topic = {0}, attributes = {0}, payload = {0};
    while (board->pending.count && !batch_writer_is_full(&board->requests)) {
        struct call *call = LIST_POP(&board->pending, struct call, in_pending);
        topic.size = attributes.size = payload.size = 0;
        call_word(call, &topic, &payload);
        attributes_append(&attributes, ATTRIBUTE_REPLY_TOPIC, buffer_bytes(&board->reply_topic));
        attributes_append(&attributes, ATTRIBUTE_CORRELATION, MAP_KEY(call->attempt));
        batch_append(&board->requests, &(struct event){.origin = board->origin,
                                                       .counter = ++board->counter,
                                                       .published = broker->now.wall,
                                                       .time = broker->now.wall,
                                                       .topic = buffer_bytes(&topic),
                                                       .attributes = buffer_bytes(&attributes),
                                                       .payload = buffer_bytes(&payload)});
        if (!call->subscription)
            call_destroy(call);
    }
    struct batch *batch = batch_finish(&board->requests);
    session_receive(board->session, &(struct message){.type = MESSAGE_PUBLISH, .batch = batch});
    batch_release(&batch);
    buffer_release(&topic);
    buffer_release(&attributes);
    buffer_release(&payload);
}

bool switchboard_has_work(const struct switchboard *board)
{
    return board->replies.size || may_speak(board);
}

int64_t switchboard_run(struct broker *broker)
{
    struct switchboard *board = &broker->switchboard;
    if (board->pending.count && !board->session)
        open_session(broker);
    take_replies(board);
    if (board->calls.count && broker->now.steady >= board->next_review)
        review(broker);
    if (may_speak(board))
        speak(broker);
    return board->calls.count ? board->next_review : NEVER;
}

void switchboard_release(struct switchboard *board)
{
    take_replies(board);
    list_each (call, &board->pending, struct call, in_pending)
        call_destroy(call);
    map_release(&board->by_attempt);
    batch_writer_release(&board->requests);
    buffer_release(&board->reply_topic);
}
