#include "broker/links/link.h"

#include "base/log.h"
#include "broker/delivery/subscribing.h"
#include "broker/session.h"
#include "broker/state.h"

enum {
    END_OF_ADVERTS = 0 /* The id of a SUBSCRIBED that follows a new link's first adverts. */
};

struct advert {
    uint64_t id;
    struct link *link;
    struct interest *interest;
    struct list_node in_interest;
    bool confirmed;
};

struct import {
    uint64_t id;
    struct link *link;
    struct interest *interest;
    struct buffer path; /* The ids of the brokers that it has passed, so that it cannot circle. */
};

void link_introduce(const struct broker *broker, struct buffer *options)
{
    options_append(options, "broker", MAP_KEY(broker->id));
    options_append(options, "name", bytes_of(broker->config->name));
}

bool link_is_offered(const struct message *hello)
{
    return options_find(hello->options, "broker").data != NULL;
}

rn_status link_check(const struct session *session, const struct message *hello,
                     struct error *error)
{
    if (bytes_equal(options_find(hello->options, "broker"), MAP_KEY(session->broker->id)))
        return FAIL(error, RN_REFUSED, "a broker cannot link to itself; remove that <link>");
    return access_check(&session->identity, ACTION_LINK, (struct bytes){0}, error);
}

static void send_about(struct link *link, enum message_type type, uint64_t id, uint64_t flags)
{
    session_send(link->session, &(struct message){.type = type, .id = id, .flags = flags});
}

static void advertise(struct link *link, struct interest *interest)
{
    if (interest->import && interest->import->link == link)
        return;
    struct advert *advert = memory_resize(NULL, sizeof *advert);
    *advert = (struct advert){.id = interest->id, .link = link, .interest = interest};
    map_put(&link->adverts, MAP_KEY(advert->id), advert);
    list_append(&interest->adverts, &advert->in_interest);
    interest->unconfirmed++;

    struct buffer options = {0}, path = {0};
    if (interest->import)
        buffer_append(&path, buffer_bytes(&interest->import->path));
    buffer_append(&path, MAP_KEY(link->session->broker->id));
    options_append(&options, "path", buffer_bytes(&path));
    if (interest->where)
        options_append(&options, "where", interest->where_text);
    session_send(link->session, &(struct message){.type = MESSAGE_SUBSCRIBE,
                                                  .id = interest->id,
                                                  .text = interest->pattern,
                                                  .options = buffer_bytes(&options)});
    buffer_release(&options);
    buffer_release(&path);
}

static void confirm_if_complete(struct interest *interest)
{
    if (interest->unconfirmed)
        return;
    if (interest->import)
        send_about(interest->import->link, MESSAGE_SUBSCRIBED, interest->import->id, 0);
    else if (interest->subscription)
        subscribing_confirm(interest->subscription);
}

static void confirm(struct advert *advert)
{
    if (advert->confirmed)
        return;
    advert->confirmed = true;
    advert->interest->unconfirmed--;
    confirm_if_complete(advert->interest);
}

void links_advertise(struct broker *broker, struct interest *interest)
{
    list_each (link, &broker->links, struct link, in_broker)
        advertise(link, interest);
}

void links_withdraw(struct interest *interest)
{
    list_each (advert, &interest->adverts, struct advert, in_interest) {
        send_about(advert->link, MESSAGE_UNSUBSCRIBE, advert->id, 0);
        map_remove(&advert->link->adverts, MAP_KEY(advert->id));
        free(advert);
    }
    interest->adverts = (struct list){0};
}

void links_tell_hold(const struct interest *interest)
{
    list_each (advert, &interest->adverts, struct advert, in_interest)
        send_about(advert->link, MESSAGE_HOLD, advert->id, interest->held ? HOLD_ON : 0);
}

void link_open(struct session *session, const struct message *greeting)
{
    struct broker *broker = session->broker;
    struct bytes name = options_find(greeting->options, "name");
    struct link *link = session->link = memory_zeroed(sizeof *link);
    link->session = session;
    link->name = memory_string(name.data, name.size);
    link->subscription = subscription_new_for_link(broker, link);
    member_new(session, 0, link->subscription)->confirmed = true;
    list_append(&broker->links, &link->in_broker);

    list_each (interest, &broker->router.interests, struct interest, in_router)
        advertise(link, interest);
    send_about(link, MESSAGE_SUBSCRIBED, END_OF_ADVERTS, 0);
}

static void import_destroy(struct import *import)
{
    interest_stop(import->link->session->broker, import->interest);
    interest_destroy(&import->interest);
    buffer_release(&import->path);
    free(import);
}

void link_close(struct session *session)
{
    struct link *link = session->link;
    struct broker *broker = session->broker;
    if (!broker->draining)
        log_info("link to %s is down", link->name);
    if (!session->left_cleanly)
        link_spread_gap(link, RN_GAP_UNKNOWN, 0);
    list_remove(&broker->links, &link->in_broker);

    size_t position = 0;
    for (struct import *import; (import = map_next(&link->imports, &position));)
        import_destroy(import);
    position = 0;
    for (struct advert *advert; (advert = map_next(&link->adverts, &position)); free(advert)) {
        list_remove(&advert->interest->adverts, &advert->in_interest);
        confirm(advert);
    }
    map_release(&link->imports);
    map_release(&link->adverts);
    free(link->name);
    free(link);
}

void link_take_subscribe(struct session *session, const struct message *subscribe)
{
    struct link *link = session->link;
    struct bytes path = options_find(subscribe->options, "path");
    if (!path.size || memmem(path.data, path.size, session->broker->id, ORIGIN_SIZE) ||
        map_get(&link->imports, MAP_KEY(subscribe->id))) {
        send_about(link, MESSAGE_SUBSCRIBED, subscribe->id, 0);
        return;
    }
    struct interest *interest;
    struct error error;
    if (interest_new(subscribe->text, options_find(subscribe->options, "where"), &interest,
                     &error) != RN_OK) {
        session_end(session, RN_INVALID, error.message);
        return;
    }
    struct import *import = interest->import = memory_resize(NULL, sizeof *import);
    *import = (struct import){.id = subscribe->id, .link = link, .interest = interest};
    buffer_append(&import->path, path);
    map_put(&link->imports, MAP_KEY(import->id), import);
    interest->subscription = link->subscription;
    interest_start(session->broker, interest);
    confirm_if_complete(interest);
}

void link_take_subscribed(struct session *session, const struct message *subscribed)
{
    struct link *link = session->link;
    struct advert *advert = map_get(&link->adverts, MAP_KEY(subscribed->id));
    if (advert)
        confirm(advert);
    if (subscribed->id == END_OF_ADVERTS && !link->is_up) {
        link->is_up = true;
        log_info("link to %s is up", link->name);
    }
}

void link_take_unsubscribe(struct session *session, const struct message *unsubscribe)
{
    struct import *import = map_remove(&session->link->imports, MAP_KEY(unsubscribe->id));
    if (import)
        import_destroy(import);
}

void link_take_hold(struct session *session, const struct message *hold)
{
    struct import *import = map_get(&session->link->imports, MAP_KEY(hold->id));
    if (!import)
        return;
    import->interest->grace.lapsed = false;
    interest_hold(session->broker, import->interest, hold->flags & HOLD_ON);
}

void link_spread_gap(struct link *link, rn_gap gap, uint64_t missed)
{
    list_each (subscription, &link->session->broker->subscriptions, struct subscription,
               in_broker) {
        if (subscription->link == link || subscription->is_replay)
            continue;
        queue_append_gap(&subscription->queue, gap, missed, "a link lost events");
        subscription_wake(subscription);
    }
}
