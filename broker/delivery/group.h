/* Groups: one subscription whose events are shared out between its members. A member holds a few
 * events at a time, and what it has not handled when it leaves goes to the others.
 *
 * Events that a member died with are suspects. Each is then given out alone, so that one which
 * kills its readers takes no other with it when it is set aside. */
#pragma once

#include "broker/delivery/subscription.h"

/* Gives the group of that name and pattern, or NULL. Fails if it has other terms. */
rn_status group_find(struct broker *broker, const struct terms *terms,
                     struct subscription **subscription, struct error *error);
void group_register(struct subscription *subscription, const struct terms *terms);

struct bytes group_name(const struct subscription *subscription);

/* Cuts the queue's first entry into shares if it is more than one, and returns the first. */
struct entry *group_first_share(struct subscription *subscription, struct entry *first);

/* If too many members have died with the share, publishes it under $SYS/failed/, and puts a gap
 * notice in its place. */
bool group_sets_aside(struct subscription *subscription, struct entry *share);

/* Whether the member has room for the share. */
bool group_may_take(const struct member *member, const struct entry *share);

/* Takes over a share that was sent. */
void group_note_sent(struct member *member, struct entry *share);

/* `count` is all that the member has ever handled. */
void group_note_handled(struct member *member, uint64_t count);

/* Returns a leaving member's unhandled events to the front of the queue. */
void group_take_back(struct member *member, bool left_cleanly);

/* A named group with suspects waits a while for new members, so that it remembers the suspects when
 * its only worker is started again. */
bool group_outlives_members(struct subscription *subscription);
void groups_sweep(struct broker *broker, int64_t now);
