/* How records spread: a broker passes each new one on over its other links within the scope.
 *
 * A summary is also echoed. A broker answers the link that it first came by once all its other
 * links have answered; and if it leads the enclosing unit, once its own summary, which includes
 * this one, has been echoed in the scope outside. So the echo that reaches the summary's author
 * says that it is in effect in the whole network. An echo is doubtful if it cannot vouch for that.
 */
#pragma once

#include "broker/network/network.h"

struct session;

void flooding_take_record(struct session *session, const struct message *message);
void flooding_take_echo(struct session *session, const struct message *message);

/* For this broker's own records, once they are set in the unit. */
void flooding_send_shape(struct broker *broker, const struct unit *unit);
void flooding_send_summary(struct broker *broker, struct unit *unit);
void flooding_send_interim_summary(struct broker *broker, const struct unit *unit); /* No echo. */

/* Sends a unit's records to the neighbours again, in case any lacks them. */
void flooding_repeat(struct broker *broker, const struct unit *unit);

void flooding_greet_link(struct link *link);
void flooding_lose_link(struct link *link);

void flooding_finish_echoes(struct broker *broker);
void flooding_drop_echo(struct network *network, struct unit *unit);
