/* One call, for the files of this folder: switchboard.c carries what call.c decides to say. */
#pragma once

#include "broker/calls/switchboard.h"

#include <jansson.h>

struct call {
    struct broker *broker;
    struct subscription *subscription; /* NULL once the client has gone. */
    struct list_node in_board, in_pending;
    struct buffer service, node; /* @MESH/SERVICE; and the node that was named or is chosen. */
    json_t *request;
    bool is_watch, is_pinned;
    bool is_resumed; /* A session that had an answer before its client reconnected. */
    int64_t began, lifetime;

    enum call_stage {
        CALL_ASKS_NEAR, /* This node, or the one that was named. */
        CALL_ASKS_ALL,
        CALL_PLACED,
        CALL_OVER,
    } stage;
    uint64_t attempt;         /* Replies to an earlier one are ignored. */
    int64_t seeking_since;    /* Or 0. */
    int64_t asked_at, due;    /* The first is 0 once that has been answered. */
    int64_t least_wait;       /* Of the offers so far, or NEVER. */
    rn_status refusal_status; /* Of a node that will not offer. */
    char *refusal;
    uint64_t had; /* The digest of the last answer, or 0. */
    bool is_accepted, has_told_of_gap;
};

/* call.c. Each may destroy the call. */
void call_begin(struct call *call);
void call_seek(struct call *call);
void call_take_reply(struct call *call, const struct event *reply);
void call_review(struct call *call);
void call_end(struct call *call, rn_status status, const char *reason);

/* Gives what it has to say now. */
void call_word(struct call *call, struct buffer *topic, struct buffer *payload);

/* switchboard.c */
void call_renumber(struct call *call);
void call_speak(struct call *call);
