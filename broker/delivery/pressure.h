/* What happens when a subscriber is slower than its publishers.
 *
 * A full subscription first pushes back: the publishers that feed it are paused, and nothing is
 * lost. It forfeits that right in two ways. It stalls, if it makes no progress for ten seconds; or
 * its grace lapses, once it has kept another subscriber waiting for a second in the last ten. Its
 * policy then applies until it catches up. Events that the archive has never pause anybody.
 *
 * A link waits only for another link, never for a subscriber. Instead a full subscription holds its
 * interest, the hold travels to the brokers where publishers are, and the queue stretches to take
 * what was already on its way. */
#pragma once

#include "broker/delivery/subscription.h"

/* The most that one queue may hold: a session's subscriptions divide its memory between them. */
size_t pressure_allowance(const struct session *session);

/* Whether the router's unpacked events must wait. */
bool pressure_blocks(struct broker *broker);

/* `shared` says that other subscriptions took events of the same batch. `could_have_paused` says
 * that it came from a client, who can overfill a queue by no more than its window. */
void pressure_after_dispatch(struct subscription *subscription, bool shared,
                             bool could_have_paused);
void pressure_after_delivery(struct subscription *subscription);

/* Every tick: finds who has stalled, and charges those who keep others waiting. */
void pressure_review(struct broker *broker);
