/* What this broker tells the network: about itself, and about each unit that it leads.
 *
 * Summaries go out in rounds, one at a time in each scope, so changes that come faster than the
 * network can echo them go out together. To know that the present state is in effect everywhere,
 * ask for a round and wait for the scope's `rounds_done` to reach it. */
#pragma once

#include "broker/network/network.h"

void announcing_run(struct broker *broker);

uint64_t announcing_ask_for_round(struct network *network, unsigned scope);
void announcing_take_echo(struct broker *broker, unsigned level, bool is_doubtful,
                          const char *silent);

/* Adds to this broker's own summary. */
void announcing_add(struct broker *broker, struct summary_item item);
void announcing_add_interest(struct broker *broker, struct interest *interest);

/* Makes a subscription's interest `unconfirmed` until it is in effect everywhere. */
void announcing_await_confirmation(struct broker *broker, struct interest *interest);

/* Confirms those that are. */
void announcing_confirm(struct broker *broker);

/* Says that something in the summary may no longer be needed. */
void announcing_note_removal(struct broker *broker);

/* Says that this broker is leaving with nothing undelivered, so that nobody need report a gap;
 * unless it takes a notice or a group's job with it. */
void announcing_leave(struct broker *broker);
