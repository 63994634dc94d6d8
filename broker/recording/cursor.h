/* Named cursors: how far a subscriber, or a group, has handled the archive. A cursor follows its
 * subscription in memory, and is saved each second, when it is new, and when its reader leaves. */
#pragma once

#include "base/map.h"
#include "broker/broker.h"
#include "broker/delivery/subscription.h"

struct cursor {
    struct list_node in_broker, unsaved;
    struct bytes name, pattern;
    uint64_t seq;                      /* Everything up to it is handled. */
    struct subscription *subscription; /* NULL while nobody reads. */
    bool is_stored;                    /* The archive has heard of it. */
    bool is_forgotten;
};

/* A zeroed one is empty. */
struct cursors {
    struct map by_name;
    struct list all, unsaved;
    bool save_is_due;
    struct list farewells; /* ENDs that wait for the next save. */

    /* The save under way. */
    struct buffer saving; /* Of struct archive_cursor. */
    struct buffer forgetting;
    struct list saving_farewells;
    rn_status status;
    struct error error;
};

rn_status cursors_load(struct broker *broker, struct error *error);
void cursors_release(struct cursors *cursors);

/* Gives the subscription the cursor that its terms name, taking it from any other, and makes the
 * terms start where that stands. */
rn_status cursor_attach(struct subscription *subscription, struct terms *terms,
                        struct error *error);

/* Moves the subscription's cursor, if it has one, past what is handled. */
void cursor_advance(struct subscription *subscription);
void cursor_detach(struct subscription *subscription);

/* Answers an UNSUBSCRIBE once the cursors are saved. */
void cursors_promise_end(struct session *session, uint64_t id);
void cursors_forget_session(struct session *session);

/* Once a second. */
void cursors_sweep(struct broker *broker);

/* The three steps of a save. The middle one is for the recorder's job; the first says whether there
 * is anything for it to do. */
bool cursors_begin_save(struct cursors *cursors);
void cursors_save(struct cursors *cursors, struct archive *archive);
void cursors_finish_save(struct broker *broker);

/* Management commands. */
rn_status cursors_report(struct broker *broker, struct bytes options, json_t **answer,
                         struct error *error);
rn_status cursors_forget(struct broker *broker, struct bytes options, json_t **answer,
                         struct error *error);
