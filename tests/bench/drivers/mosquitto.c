/* Mosquitto over a raw socket: MQTT 3.1.1 at QoS 0. MQTT writes a packet's length as we do a
 * varint. */
#include "tests/bench/drivers/socket.h"

enum {
    PUBLISH = 0x30,
    SUBSCRIBE = 0x82,
};

/* Nagle's algorithm stays on, as by default: Mosquitto writes each packet by itself, and the
 * kernel then joins them. "user root" only stops a root from becoming a user that may not exist. */
static struct server start(void)
{
    int port = free_port();
    file_printf("mosquitto.conf",
                "listener %d 127.0.0.1\nallow_anonymous true\nuser root\nmax_queued_messages 0\n"
                "connection_messages false\nsys_interval 0\n",
                port);
    struct process process = process_start(COMMAND("mosquitto", "-c", "mosquitto.conf"), -1);
    process_await_log(&process, " running");
    return (struct server){.process = process, .port = port};
}

static const char *parse(struct socket_client *client, struct bytes input, struct tally *tally)
{
    (void)client;
    for (struct reader reader = reader_of(input);;) {
        const char *at = reader.rest.data;
        uint8_t type = read_byte(&reader);
        struct reader packet = reader_of(read_sized(&reader));
        if (reader.failed)
            return at;
        if (type != PUBLISH)
            fail("Mosquitto sent a packet of type 0x%02x", type);
        size_t topic_size = (size_t)read_byte(&packet) << 8;
        read_fixed(&packet, topic_size | read_byte(&packet));
        tally->events++;
        tally->bytes += packet.rest.size;
    }
}

/* A clean session, with no keep-alive and a name of the server's choice. */
static void *connect_client(int port)
{
    struct socket_client *client = socket_connect(port, parse);
    socket_put(client, LITERAL("\x10\x0c\0\4MQTT\4\2\0\0\0\0"));
    socket_expect(client, LITERAL("\x20\2\0\0"));
    return client;
}

static void connect_idle(int port)
{
    socket_abandon(connect_client(port));
}

static void put_head(struct socket_client *client, uint8_t type, size_t size)
{
    buffer_append_byte(&client->output, (char)type);
    buffer_append_varint(&client->output, size);
}

static void put_string(struct socket_client *client, struct bytes string)
{
    socket_put(client, (struct bytes){(char[]){(char)(string.size >> 8), (char)string.size}, 2});
    socket_put(client, string);
}

static void subscribe(void *client, const char *topic, const char *where)
{
    (void)where;
    struct bytes packet_id = LITERAL("\0\1"), quality = LITERAL("\0");
    put_head(client, SUBSCRIBE, packet_id.size + 2 + strlen(topic) + quality.size);
    socket_put(client, packet_id);
    put_string(client, bytes_of(topic));
    socket_put(client, quality);
    socket_expect(client, LITERAL("\x90\3\0\1\0"));
}

static void publish(void *client, struct bytes topic, struct bytes payload)
{
    put_head(client, PUBLISH, 2 + topic.size + payload.size);
    put_string(client, topic);
    socket_put_payload(client, payload);
}

const struct driver mosquitto_driver = {
    .start = start,
    .connect = connect_client,
    .connect_idle = connect_idle,
    .subscribe = subscribe,
    .publish = publish,
    .push = socket_push,
    .descriptor = socket_descriptor,
    .receive = socket_receive,
    .await = socket_await,
    .window = 32768,
};
