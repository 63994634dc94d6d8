/* The MQTT gateway, packet by packet, against the OASIS standards. */
#include "tests/support/talk.h"

#include <criterion/criterion.h>
#include <sys/socket.h>
#include <unistd.h>

static struct mqtt_node hub;

static void start(void)
{
    hub = mqtt_node_start("keep-alive='60s' max-packet='2KiB' forbid='a/b +/+'", "");
}

static void stop(void)
{
    node_stop(&hub.node);
}

TestSuite(mqtt_protocol, .init = start, .fini = stop);

static int subscriber(const char *id, const char *filter, int options)
{
    int client = talk_join(&hub, id);
    say(client, "82 0001 [] '%s' %02x", filter, options);
    hear(client, "90 0001 [] %02x", options & 3);
    return client;
}

Test(mqtt_protocol, a_message_goes_at_the_lower_qos_and_a_repeated_qos_2_goes_once)
{
    int one = subscriber("one", "t", 1), two = subscriber("two", "t", 2), old = talk_dial(&hub);
    say(old, "10 'MQTT' 04 02 0000 ''");
    say(old, "30 't' <a>");
    say(old, "34 't' 0007 <b>");
    say(old, "3c 't' 0007 <b>");
    hear(old, "20 00 00");
    hear(old, "50 0007");
    hear(old, "50 0007");
    say(old, "62 0007");
    hear(old, "70 0007");
    hear(one, "30 't' [] <a>");
    hear(one, "32 't' 0001 [] <b>");
    hear(two, "30 't' [] <a>");
    hear(two, "34 't' 0001 [] <b>");
    say(two, "50 0001");
    hear(two, "62 0001");
    say(two, "70 0001");
    say(two, "62 0009");
    hear(two, "70 0009 92");
    say(two, "a2 0002 [] 't' 'u'");
    hear(two, "b0 0002 [] 00 11");
    say(old, "32 't' 0007 <c>");
    hear(old, "40 0007");
    hear_nothing(two);
}

Test(mqtt_protocol, a_repeated_qos_2_leaves_the_whole_window_free_once_it_is_released)
{
    int client = talk_join(&hub, "c");
    say(client, "34 't' 0001 []");
    say(client, "3c 't' 0001 []");
    hear(client, "50 0001");
    hear(client, "50 0001");
    say(client, "62 0001");
    hear(client, "70 0001");
    for (int id = 1; id <= 1024; id++)
        say(client, "34 't' %04x []", id);
    for (int id = 1; id <= 1024; id++)
        hear(client, "50 %04x", id);
    say(client, "34 't' 0401 []");
    hear(client, "e0 93 [1f 'it has over 1024 messages unacknowledged']");
}

Test(mqtt_protocol, the_server_states_its_terms_and_names_a_nameless_client)
{
    int client = talk_dial(&hub);
    say(client, "10 'MQTT' 05 00 0078 [19 01] ''");
    hear(client,
         "20 00 00 .. 12 001c <auto>%.48s 13 003c 21 0400 22 0040 27 00000800 1a 001f <$reply/>*",
         "................................................");
}

Test(mqtt_protocol, overlapping_subscriptions_get_one_message_with_all_their_identifiers)
{
    int client = talk_join(&hub, "c");
    say(client, "82 0001 [0b 02] 'a' 00");
    say(client, "82 0002 [0b 03] 'a/#' 01 'a/#/b' 00 '$no' 00");
    say(client, "34 'a' 0001 [] <x>");
    hear(client, "90 0001 [] 00");
    hear(client, "90 0002 *");
    hear(client, "50 0001");
    hear(client, "32 'a' 0001 [0b .. 0b ..] <x>");
    hear_nothing(client);
}

Test(mqtt_protocol, a_subscription_is_refused_filter_by_filter)
{
    int client = talk_dial(&hub);
    say(client, "10 'MQTT' 05 02 0000 [17 00] 'c'");
    say(client,
        "82 0002 [] 'a' 01 'a/#/b' 00 '$no' 00 '$share/g' 00 '$share/+/a' 00 '' 00 '+/+' 00");
    hear(client, "20 00 00 *");
    hear(client, "90 0002 [] 01 8f 80 8f 8f 8f 80");
    say(client, "32 '$SYS/x' 0001 []");
    say(client, "32 'nobody' 0002 [08 'reply']");
    hear(client, "40 0001 87");
    hear(client, "40 0002 10");
}

Test(mqtt_protocol, options_decide_on_retained_values_and_on_a_clients_own_messages)
{
    int writer = talk_join(&hub, "w");
    say(writer, "33 'r' 0001 [26 'a' 'b'] <old>");
    hear(writer, "40 0001");
    int never = subscriber("never", "r", 0x20), once = subscriber("once", "r", 0x1c);
    int always = subscriber("always", "r", 2);
    hear(once, "31 'r' [26 'a' 'b'] <old>");
    hear(always, "33 'r' 0001 [26 'a' 'b'] <old>");
    say(once, "82 0002 [] 'r' 1c");
    hear(once, "90 0002 [] 00");
    say(always, "82 0002 [] 'r' 00");
    hear(always, "90 0002 [] 00");
    hear(always, "31 'r' [26 'a' 'b'] <old>");

    say(once, "30 'r' [] <own>");
    hear(never, "30 'r' [] <own>");
    hear(always, "30 'r' [] <own>");
    say(writer, "31 'r' []");
    hear(once, "31 'r' []");
    hear(always, "30 'r' []");
    hear_nothing(always);
    hear_nothing(subscriber("late", "r", 0));
}

Test(mqtt_protocol, properties_cross_to_other_ways_in_and_back)
{
    rn_client *native = node_client(&hub.node);
    cr_assert_eq(rn_subscribe(native, "ask", NULL, NULL), RN_OK);
    int client = subscriber("c", "#", 0);
    const char *all = "[01 01 02 0000003c 03 'text/x' 08 'back' 09 'id' 26 'k' '1' 26 'k' '2']";
    say(client, "30 'ask' %s <q>", all);
    hear(client, "30 'ask' %s <q>", all);
    const rn_event *event;
    cr_assert_eq(rn_next(native, 10000, &event), RN_OK);
    cr_assert_eq(rn_reply(native, event, "a", 1), RN_OK);
    rn_publish_with(native, "n", "p", 1,
                    RN_ENVELOPE(.headers = RN_OPTIONS("h", "v", "bad", "\xff")));
    cr_assert_eq(rn_flush(native), RN_OK);
    hear(client, "30 'back' [09 'id'] <a>");
    hear(client, "30 'n' [26 'h' 'v'] <p>");
    rn_client_destroy(&native);
}

Test(mqtt_protocol, a_clients_window_aliases_and_largest_packet_are_honoured)
{
    int client = talk_dial(&hub), writer = talk_join(&hub, "w");
    say(client, "10 'MQTT' 05 02 0000 [21 0002 22 0001 27 00000020] 'c'");
    say(client, "82 0001 [] '#' 01");
    hear(client, "20 00 00 *");
    hear(client, "90 0001 [] 01");
    say(writer, "30 'big' [] <%040d>", 0);
    say(writer, "32 't' 0001 [23 0005] <1>");
    say(writer, "32 '' 0002 [23 0005] <2>");
    say(writer, "32 'u' 0003 [] <3>");
    hear(client, "32 't' 0001 [23 0001] <1>");
    hear(client, "32 '' 0002 [23 0001] <2>");
    hear_nothing(client);
    say(client, "40 0002");
    hear(client, "32 'u' 0003 [] <3>");
    cr_assert_eq(node_figure(&hub.node, "gateways.0.lost"), 1);
}

Test(mqtt_protocol, no_answer_exceeds_a_clients_largest_packet)
{
    int holder = talk_join(&hub, "c"), cramped = talk_dial(&hub);
    say(cramped, "10 'MQTT' 05 02 0000 [27 0000000f] 'c'");
    hear(cramped, "20 00 95 []");
    hear_nothing(holder);
    for (int subscribes = 0; subscribes <= 1; subscribes++) {
        int client = talk_dial(&hub);
        say(client, "10 'MQTT' 05 02 0000 [27 00000020] 'c'");
        hear(client, "20 00 00 *");
        const char *filters = "", *type = subscribes ? "82" : "a2";
        for (int count = 1; count <= 28; count++) {
            filters = scratch_printf("%s 't' %s", filters, subscribes ? "00" : "");
            say(client, "%s 0001 [] %s", type, filters);
            hear(client, count < 28 ? ".0 0001 [] *" : "e0 95");
        }
    }
}

Test(mqtt_protocol, a_share_passes_on_what_a_member_leaves_unacknowledged)
{
    int first = subscriber("first", "$share/g/t", 1), writer = talk_join(&hub, "w");
    say(writer, "32 't' 0001 [] <done>");
    hear(first, "32 't' 0001 [] <done>");
    say(first, "40 0001");
    say(writer, "32 't' 0002 [] <undone>");
    hear(first, "32 't' 0002 [] <undone>");
    int second = subscriber("second", "$share/g/t", 1);
    close(first);
    hear(second, "32 't' 0001 [] <undone>");
    hear_nothing(second);
}

Test(mqtt_protocol, packet_identifiers_wrap_and_a_reader_that_lags_misses_nothing)
{
    enum {
        COUNT = 66000,
        PACKET_SIZE = 8
    };
    int reader = subscriber("reader", "t", 1);
    rn_client *writer = node_client(&hub.node);
    for (int i = 0; i < COUNT; i++)
        rn_publish(writer, "t", "", 0);
    cr_assert_eq(rn_flush(writer), RN_OK);
    rn_client_destroy(&writer);
    for (int heard = 0; heard < COUNT;) {
        uint8_t packets[1000][PACKET_SIZE], answers[1000][4];
        cr_assert_eq(recv(reader, packets, sizeof packets, MSG_WAITALL), sizeof packets);
        for (int i = 0; i < 1000; i++, heard++) {
            if ((packets[i][5] << 8 | packets[i][6]) != heard % 65535 + 1)
                cr_assert_fail("message %d has the wrong identifier", heard);
            memcpy(answers[i], (uint8_t[]){0x40, 2, packets[i][5], packets[i][6]}, 4);
        }
        say_bytes(reader, (struct bytes){(char *)answers, sizeof answers});
    }
    hear_nothing(reader);
}

static int testator(const char *id, int keep_alive, int expiry, int delay)
{
    int client = talk_dial(&hub);
    say(client, "10 'MQTT' 05 04 %04x [11 %08x] '%s' [18 %08x 26 'a' 'b'] 'will' '%s'", keep_alive,
        expiry, id, delay, id);
    hear(client, "20 .. 00 *");
    return client;
}

Test(mqtt_protocol, a_will_follows_any_end_but_a_plain_disconnect_or_a_return_in_time)
{
    int heir = subscriber("heir", "will", 0), silent = testator("silent", 1, 0, 0);
    say(testator("polite", 0, 0, 0), "e0");
    say(testator("willing", 0, 0, 60), "e0 04");
    hear(heir, "30 'will' [26 'a' 'b'] <willing>");
    int replaced = testator("replaced", 0, 0, 0);
    talk_join(&hub, "replaced");
    hear(replaced, "e0 8e *");
    hear_close(replaced);
    hear(heir, "30 'will' [26 'a' 'b'] <replaced>");
    close(testator("returns", 0, 60, 1));
    talk_resume(&hub, "returns", true);
    close(testator("late", 0, 60, 1));
    hear(heir, "30 'will' [26 'a' 'b'] *");
    hear(heir, "30 'will' [26 'a' 'b'] *");
    hear(silent, "e0 8d");
    hear_nothing(heir);
}

Test(mqtt_protocol, a_bad_packet_gets_its_reason_and_costs_nobody_else)
{
    static const char *const cases[][2] = {
        {"00", "81"},
        {"36 't' 0001 []", "81"},
        {"38 't' []", "81"},
        {"32 't' 0000 []", "81"},
        {"30 0009 74", "81"},
        {"30 't' 7f", "81"},
        {"30 't' 8000", "81"},
        {"30 't' [7e 00]", "81"},
        {"30 't' [11 00000001]", "81"},
        {"30 't' [03 0001 ff]", "81"},
        {"30 't' [03 'a' 03 'a']", "82"},
        {"30 't' [01 02]", "82"},
        {"30 't' [0b 01]", "82"},
        {"30 't' [08 'a/#']", "82"},
        {"30 '' []", "82"},
        {"30 '' [23 0001]", "82"},
        {"30 't' [23 0000]", "94"},
        {"30 't' [23 0041]", "94"},
        {"30 'a/+' []", "90"},
        {"30 0003 eda080 []", "90"},
        {"30 0001 00 []", "90"},
        {"80 0001 [] 't' 00", "81"},
        {"82 0001 [] 't' 40", "81"},
        {"82 0001 [] 't'", "81"},
        {"82 0001 []", "82"},
        {"82 0001 [] 't' 03", "82"},
        {"82 0001 [] 't' 30", "82"},
        {"82 0001 [0b 00] 't' 00", "82"},
        {"82 0001 [] '$share/g/t' 04", "82"},
        {"a2 0001 []", "82"},
        {"40 00", "81"},
        {"c0 00", "81"},
        {"d0", "82"},
        {"f0", "82"},
        {"e0 00 [11 00000001]", "82"},
        {"10 'MQTT' 05 02 0000 [] 'c'", "82"},
    };
    int bystander = subscriber("bystander", "#", 0);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        int client = talk_join(&hub, "c");
        say(client, "%s", cases[i][0]);
        hear(client, "e0 %s *", cases[i][1]);
        hear_close(client);
    }
    int large = talk_join(&hub, "large"), greedy = talk_join(&hub, "greedy");
    say_bytes(large, bytes_of("\x30\xff\x7f"));
    hear(large, "e0 95");
    hear_nothing(bystander);
    for (int id = 1; id <= 1024; id++)
        say(greedy, "34 't' %04x []", id);
    for (int id = 1; id <= 1024; id++)
        hear(greedy, "50 %04x", id);
    say(greedy, "34 't' 0401 []");
    hear(greedy, "e0 93 [1f 'it has over 1024 messages unacknowledged']");
}

Test(mqtt_protocol, a_bad_greeting_is_refused_in_the_words_of_its_version)
{
    static const char *const cases[][2] = {
        {"c0", NULL},
        {"10 'hj' 04 02 0000 'c'", NULL},
        {"10 'MQTT' 04 03 0000 'c'", NULL},
        {"10 'MQTT' 04 42 0000 'c' 'password'", NULL},
        {"10 'MQTT' 06 02 0000 'c'", "00 01"},
        {"10 'MQTT' 04 00 0000 ''", "00 02"},
        {"10 'MQTT' 04 c2 0000 'c' 'no' 'one'", "00 04"},
        {"10 'MQTT' 05 0a 0000 [] 'c'", "00 81 []"},
        {"10 'MQTT' 05 02 0000 [] 'c' 00", "00 81 []"},
        {"10 'MQTT' 05 02 0000 [21 0000] 'c'", "00 82 []"},
        {"10 'MQTT' 05 02 0000 [15 'SCRAM'] 'c'", "00 8c *"},
        {"10 'MQTT' 05 06 0000 [] 'c' [] '#' ''", "00 90 *"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        int client = talk_dial(&hub);
        say(client, "%s", cases[i][0]);
        if (cases[i][1])
            hear(client, "20 %s", cases[i][1]);
        hear_close(client);
    }
}
