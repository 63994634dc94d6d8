#include "broker/calls/call.h"

#include "broker/delivery/subscribing.h"
#include "broker/state.h"
#include "channels/marks.h"
#include "connectors/wire/call.h"

#define LOADED (100 * MILLISECOND)      /* A node whose questions wait longer is passed over. */
#define OFFERS_TAKE (250 * MILLISECOND) /* The least loaded of those so far is then taken. */
#define ASK_AGAIN (1 * SECOND)          /* While there is no offer, or no answer yet. */
#define SILENCE (2 * SECOND)            /* A node that takes longer to reply is taken for dead. */
#define PATIENCE (30 * SECOND)

static int64_t now_of(const struct call *call)
{
    return call->broker->now.steady;
}

void call_end(struct call *call, rn_status status, const char *reason)
{
    struct error error;
    error_set(&error, "%s: %s", buffer_string(&call->service), reason);
    subscription_end(&(struct subscription *){call->subscription}, status, error.message);
}

static void say(struct call *call, enum call_stage stage, int64_t next_in)
{
    call->stage = stage;
    call->due = now_of(call) + next_in;
    call_speak(call);
}

void call_word(struct call *call, struct buffer *topic, struct buffer *payload)
{
    bool is_placed = call->stage >= CALL_PLACED;
    const char *node = is_placed || call->is_pinned    ? buffer_string(&call->node)
                       : call->stage == CALL_ASKS_NEAR ? call->broker->network.full_name
                                                       : "";
    buffer_printf(topic, "%s/%s%s%s", buffer_string(&call->service),
                  is_placed ? PART_CALL : PART_OFFER, *node ? "/" : "", node);
    if (!is_placed || call->stage == CALL_OVER) {
        buffer_printf(payload, is_placed ? "{\"end\":true}" : "{}");
        return;
    }
    json_object_set_new(call->request, "had", json_integer((json_int_t)call->had));
    char *text = json_dumps(call->request, JSON_COMPACT);
    buffer_append(payload, bytes_of(text));
    free(text);
    call->asked_at = call->asked_at ? call->asked_at : now_of(call);
}

/* Seeking */

static bool has_listener(struct call *call, enum call_stage stage)
{
    struct buffer topic = {0}, unused = {0};
    call->stage = stage;
    call_word(call, &topic, &unused);
    const struct topic *found = topics_find(call->broker, buffer_bytes(&topic));
    buffer_release(&topic);
    buffer_release(&unused);
    return found && found->match_count;
}

void call_seek(struct call *call)
{
    call_renumber(call);
    call->seeking_since = call->seeking_since ? call->seeking_since : now_of(call);
    call->least_wait = NEVER;
    call->asked_at = 0;
    if (has_listener(call, CALL_ASKS_NEAR))
        say(call, CALL_ASKS_NEAR, OFFERS_TAKE);
    else if (has_listener(call, CALL_ASKS_ALL) || call->is_accepted)
        say(call, CALL_ASKS_ALL, OFFERS_TAKE);
    else
        call_end(call, RN_NOT_FOUND,
                 call->is_pinned ? "that node does not run the mesh; runnel status lists its own"
                                 : "no node runs that mesh; runnel directory lists services");
}

/* A session that resumes waits for an offer, as this broker's links may not be up yet. */
void call_begin(struct call *call)
{
    call->is_accepted = call->is_resumed;
    if (call->is_accepted)
        subscribing_confirm(call->subscription);
    call_seek(call);
}

static void place(struct call *call)
{
    say(call, CALL_PLACED, ASK_AGAIN);
}

static void take_offer(struct call *call, struct reader *offer)
{
    int64_t wait = (int64_t)read_varint(offer);
    if (call->stage >= CALL_PLACED || wait >= call->least_wait)
        return;
    call->least_wait = wait;
    call->node.size = 0;
    buffer_append(&call->node, offer->rest);
    if (wait < LOADED || call->is_pinned ||
        (call->stage == CALL_ASKS_NEAR && !call->broker->links.count))
        place(call);
    else if (call->stage == CALL_ASKS_NEAR)
        say(call, CALL_ASKS_ALL, OFFERS_TAKE);
}

/* Another node may have what this one lacks. */
static void take_refusal(struct call *call, rn_status status, struct bytes reason)
{
    free(call->refusal);
    call->refusal = memory_string(reason.data, reason.size);
    call->refusal_status = status;
    if (!call->is_accepted && (call->is_pinned || !call->broker->links.count))
        call_end(call, status, call->refusal);
    else if (call->stage == CALL_ASKS_NEAR)
        say(call, CALL_ASKS_ALL, OFFERS_TAKE);
}

static void review_seeking(struct call *call)
{
    int64_t waited = now_of(call) - call->seeking_since;
    if (call->least_wait != NEVER) {
        place(call);
    } else if (call->refusal && !call->is_accepted && waited > SILENCE) {
        call_end(call, call->refusal_status, call->refusal);
    } else {
        if ((call->had || call->is_resumed) && waited > ASK_AGAIN && !call->has_told_of_gap) {
            call->has_told_of_gap = true;
            queue_append_gap(&call->subscription->queue, RN_GAP_UNKNOWN, 0,
                             "the service is out of reach, so the last answer may be stale");
            subscription_wake(call->subscription);
        }
        say(call, CALL_ASKS_ALL, ASK_AGAIN);
    }
}

/* Answers */

static void take_acceptance(struct call *call, int64_t lifetime)
{
    if (lifetime > 0 && lifetime < call->lifetime)
        call->lifetime = lifetime;
    call->asked_at = call->seeking_since = 0;
    free(call->refusal);
    call->refusal = NULL;
    if (call->has_told_of_gap) { /* The answer comes again, to show that it is current. */
        call->has_told_of_gap = false;
        call->had = 0;
        call_speak(call);
    }
    if (!call->is_accepted)
        subscribing_confirm(call->subscription);
    call->is_accepted = true;
}

static void take_answer(struct call *call, struct event answer, struct reader *body)
{
    struct switchboard *board = &call->broker->switchboard;
    struct queue *queue = &call->subscription->queue;
    uint64_t digest = read_varint(body);
    if (!call->is_accepted || digest == call->had)
        return;
    call->had = digest;
    call->stage = call->is_watch ? CALL_PLACED : CALL_OVER;

    struct buffer marks = {0};
    marks_merge(&marks, answer.attributes);
    attributes_append(&marks, ATTRIBUTE_CONTENT_TYPE, bytes_of("application/json"));
    answer.origin = board->origin;
    answer.counter = ++board->counter;
    answer.topic = buffer_bytes(&call->service);
    answer.attributes = buffer_bytes(&marks);
    answer.payload = body->rest;
    if (!queue_is_empty(queue)) {
        queue_release(queue);
        *queue = (struct queue){0};
    }
    queue_append(queue, &answer);
    subscription_wake(call->subscription);
    buffer_release(&marks);
}

void call_take_reply(struct call *call, const struct event *reply)
{
    struct reader body = reader_of(reply->payload);
    rn_status status = (rn_status)read_byte(&body);
    if (call->stage == CALL_OVER)
        return;
    if (status != RN_OK && call->stage != CALL_PLACED) {
        take_refusal(call, status, body.rest);
        return;
    }
    enum call_reply kind = status == RN_OK ? read_byte(&body) : CALL_DROPPED;
    if (status == RN_INVALID || status == RN_FAILED) {
        struct error reason;
        error_set(&reason, "%.*s", BYTES_ARGS(body.rest));
        call->stage = CALL_OVER;
        call_end(call, status, reason.message);
    } else if (kind == CALL_OFFERED) {
        take_offer(call, &body);
    } else if (kind == CALL_ACCEPTED) {
        take_acceptance(call, (int64_t)read_varint(&body));
    } else if (kind == CALL_ANSWERED) {
        take_answer(call, *reply, &body);
    } else {
        call_seek(call);
    }
}

void call_review(struct call *call)
{
    int64_t now = now_of(call);
    bool has_had_its_time = call->is_watch && call->had && now - call->began >= call->lifetime;
    if (has_had_its_time && queue_is_empty(&call->subscription->queue))
        subscription_end(&(struct subscription *){call->subscription}, RN_OK, "");
    else if (call->seeking_since && now - call->seeking_since > PATIENCE)
        call_end(call, RN_UNREACHABLE,
                 call->refusal ? call->refusal : "no node has taken the call for 30 s");
    else if (call->stage == CALL_PLACED && call->asked_at && now - call->asked_at > SILENCE)
        call_seek(call);
    else if (now < call->due || call->stage == CALL_OVER)
        return;
    else if (call->stage == CALL_PLACED)
        say(call, CALL_PLACED, call->had ? CALL_RENEWAL : ASK_AGAIN);
    else
        review_seeking(call);
}
