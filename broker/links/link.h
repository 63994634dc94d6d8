/* A link is a session between two brokers, the same at both ends whoever dialled.
 *
 * Each end advertises its interests, its own and those that it has from other links, and imports
 * the other's. What matches an import goes into the link's one subscription, so an event crosses
 * once however many want it. An advert is confirmed when it is in effect everywhere beyond. */
#pragma once

#include "base/map.h"
#include "broker/delivery/subscription.h"

struct link {
    struct list_node in_broker;
    struct session *session;
    char *name;
    struct subscription *subscription;
    struct map adverts, imports; /* By id: this end's, and the other's. */
    bool is_up;                  /* The other end has advertised all that it had at the start. */
    uint64_t received;           /* Events. */
};

/* Appends the options by which a HELLO or WELCOME names its broker. */
void link_introduce(const struct broker *broker, struct buffer *options);

bool link_is_offered(const struct message *hello);
rn_status link_check(const struct session *session, const struct message *hello,
                     struct error *error);

void link_open(struct session *session, const struct message *greeting);
void link_close(struct session *session);

void link_take_subscribe(struct session *session, const struct message *subscribe);
void link_take_subscribed(struct session *session, const struct message *subscribed);
void link_take_unsubscribe(struct session *session, const struct message *unsubscribe);
void link_take_hold(struct session *session, const struct message *hold);

/* Tells every subscription that the link feeds. */
void link_spread_gap(struct link *link, rn_gap gap, uint64_t missed);

void links_advertise(struct broker *broker, struct interest *interest);
void links_withdraw(struct interest *interest);
void links_tell_hold(const struct interest *interest);
