/* Redis pub/sub and Redis streams over a raw socket. */
#include "tests/bench/drivers/socket.h"

#include <inttypes.h>

/* Entries are numbered 1-0, 1-1 and so on, so a reader can ask for a page before it has the last.
 */
#define ENTRY "1-"

enum {
    PAGE_ENTRIES = 1000,
    PAGES_AHEAD = 4,
};

static struct server start_with(const char *more_config)
{
    int port = free_port();
    file_printf("redis.conf",
                "bind 127.0.0.1\nport %d\nsave \"\"\nmaxclients 11000\n"
                "client-output-buffer-limit pubsub 0 0 0\n%s",
                port, more_config);
    struct process process = process_start(COMMAND("redis-server", "./redis.conf"), -1);
    process_await_log(&process, "Ready to accept connections");
    return (struct server){.process = process, .port = port};
}

static struct server start(void)
{
    return start_with("");
}

/* Nesting is ignored: of the strings that arrive here, only payloads start with a brace. */
static const char *parse(struct socket_client *client, struct bytes input, struct tally *tally)
{
    const char *at = input.data, *end = at + input.size;
    while (at < end) {
        if (*at == '-')
            fail("Redis answered %.*s", (int)(end - at < 200 ? end - at : 200), at);
        size_t size = 0;
        const char *next = at + 1;
        for (; next < end && *next != '\r'; next++)
            size = size * 10 + (size_t)(*next - '0');
        if ((size_t)(end - next) < (*at == '$' ? size + 4 : 2))
            break;
        next += 2;
        if (*at == '$') {
            if (*next == '{') {
                tally->events++;
                tally->bytes += size;
            } else if (client->unacknowledged && *next == ENTRY[0]) {
                client->unacknowledged--;
            }
            next += size + 2;
        }
        at = next;
    }
    return at;
}

/* Version 3 of the protocol lets a subscriber publish. */
static void *connect_with_replies(int port)
{
    struct socket_client *client = socket_connect(port, parse);
    socket_put(client, LITERAL("HELLO 3\r\nPING\r\n"));
    socket_expect(client, LITERAL("+PONG\r\n"));
    return client;
}

/* Spares the server an answer to each PUBLISH. Subscriptions still deliver, since Redis 7.0.10. */
static void *connect_without_replies(int port)
{
    struct socket_client *client = connect_with_replies(port);
    socket_put(client, LITERAL("CLIENT REPLY OFF\r\n"));
    socket_push(client);
    return client;
}

static void connect_idle(int port)
{
    socket_abandon(connect_with_replies(port));
}

static void subscribe(void *self, const char *topic, const char *where)
{
    (void)where;
    struct socket_client *client = self;
    buffer_printf(&client->output, "SUBSCRIBE %s\r\n", topic);
    socket_expect(client, LITERAL(":1\r\n"));
}

static void put_string(struct socket_client *client, struct bytes string)
{
    socket_put(client, LITERAL("$"));
    socket_put_decimal(client, string.size);
    socket_put(client, LITERAL("\r\n"));
    socket_put_payload(client, string);
    socket_put(client, LITERAL("\r\n"));
}

static void publish(void *client, struct bytes topic, struct bytes payload)
{
    socket_put(client, LITERAL("*3\r\n$7\r\nPUBLISH\r\n"));
    put_string(client, topic);
    put_string(client, payload);
}

const struct driver redis_driver = {
    .start = start,
    .connect = connect_without_replies,
    .connect_idle = connect_idle,
    .subscribe = subscribe,
    .publish = publish,
    .push = socket_push,
    .descriptor = socket_descriptor,
    .receive = socket_receive,
    .await = socket_await,
    .window = 262144,
};

/* Streams */

static struct server start_synced(void)
{
    return start_with("appendonly yes\nappendfsync always\nauto-aof-rewrite-percentage 0\n");
}

static void add_entry(void *client, struct bytes topic, struct bytes payload)
{
    socket_put(client, LITERAL("*5\r\n$4\r\nXADD\r\n"));
    put_string(client, topic);
    socket_put(client, LITERAL("$3\r\n" ENTRY "*\r\n$1\r\np\r\n"));
    put_string(client, payload);
    socket_owe_acknowledgement(client);
}

static void replay(void *self, const char *topic, uint64_t count, struct tally *tally)
{
    struct socket_client *client = self;
    uint64_t before = tally->events, asked = 0;
    for (uint64_t taken = 0; taken < count; taken = tally->events - before) {
        for (; asked < count && asked < taken + PAGES_AHEAD * PAGE_ENTRIES; asked += PAGE_ENTRIES)
            buffer_printf(&client->output, "XRANGE %s " ENTRY "%" PRIu64 " + COUNT %d\r\n", topic,
                          asked, PAGE_ENTRIES);
        socket_push(client);
        socket_receive(client, tally);
    }
}

const struct driver redis_streams_driver = {
    .start = start_synced,
    .connect = connect_with_replies,
    .publish = add_entry,
    .confirm = socket_confirm,
    .replay = replay,
};
