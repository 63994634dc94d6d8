/* NATS through its own C library, set for the least delay. */
#include "base/memory.h"
#include "tests/bench/drivers/driver.h"

#include <nats/nats.h>
#include <stdio.h>

struct client {
    natsConnection *connection;
    natsSubscription *subscription;
};

static void check(natsStatus status)
{
    if (status != NATS_OK)
        fail("libnats: %s", natsStatus_GetText(status));
}

static void *connect_client(int port)
{
    char url[32];
    snprintf(url, sizeof url, "nats://127.0.0.1:%d", port);
    struct client *client = memory_zeroed(sizeof *client);
    natsOptions *options;
    check(natsOptions_Create(&options));
    check(natsOptions_SetURL(options, url));
    check(natsOptions_SetSendAsap(options, true));
    check(natsConnection_Connect(&client->connection, options));
    natsOptions_Destroy(options);
    return client;
}

static void subscribe(void *self, const char *topic, const char *where)
{
    (void)where;
    struct client *client = self;
    check(natsConnection_SubscribeSync(&client->subscription, client->connection, topic));
    check(natsConnection_Flush(client->connection));
}

static void publish(void *self, struct bytes topic, struct bytes payload)
{
    struct client *client = self;
    check(natsConnection_Publish(client->connection, topic.data, payload.data, (int)payload.size));
}

static void await(void *self, struct tally *tally)
{
    struct client *client = self;
    natsMsg *message;
    check(natsSubscription_NextMsg(&message, client->subscription, 10000));
    tally->events++;
    tally->bytes += (uint64_t)natsMsg_GetDataLength(message);
    natsMsg_Destroy(message);
}

const struct driver libnats_driver = {
    .start = nats_start,
    .connect = connect_client,
    .subscribe = subscribe,
    .publish = publish,
    .await = await,
};
