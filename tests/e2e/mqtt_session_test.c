/* MQTT sessions that last: across connections, restarts and crashes, and whose they are. */
#include "tests/support/guarded.h"
#include "tests/support/talk.h"

#include <criterion/criterion.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

static void crash(struct mqtt_node *hub)
{
    process_stop(&hub->node.process, SIGKILL);
    node_launch(&hub->node);
}

static void subscribe_and_leave(const struct mqtt_node *hub, const char *id)
{
    int client = talk_resume(hub, id, false);
    say(client, "82 0001 [] 't' 02");
    hear(client, "90 0001 [] 02");
    say(client, "e0");
    hear_close(client);
}

Test(mqtt_session, a_crash_keeps_every_stage_of_every_exchange)
{
    struct mqtt_node hub = mqtt_node_start("", "");
    int reader = talk_resume(&hub, "reader", false), writer = talk_resume(&hub, "writer", false);
    say(reader, "82 0001 [0b 05] 't' 02 'gone' 02");
    say(reader, "a2 0002 [] 'gone'");
    hear(reader, "90 *");
    hear(reader, "b0 *");
    say(writer, "32 't' 0001 [] <done>");
    say(writer, "34 't' 0002 [] <released>");
    say(writer, "32 't' 0003 [] <sent>");
    for (int i = 0; i < 3; i++)
        hear(reader, "3. 't' %04x *", i + 1);
    say(reader, "40 0001");
    say(reader, "50 0002");
    hear(reader, "62 0002");
    say(reader, "e0");
    hear_close(reader);
    say(writer, "30 't' [] <fleeting>");
    say(writer, "32 't' 0004 [02 00000000] <expired>");
    say(writer, "34 't' 0005 [26 'a' 'b'] <waiting>");
    for (int id = 1; id <= 5; id++)
        hear(writer, ".0 %04x", id);

    crash(&hub);
    crash(&hub); /* From the journal as it was written afresh. */
    writer = talk_resume(&hub, "writer", true);
    say(writer, "3c 't' 0005 [26 'a' 'b'] <waiting>");
    hear(writer, "50 0005");
    say(writer, "32 'gone' 0006 []");
    say(writer, "32 't' 0007 [] <later>");
    hear(writer, "40 0006");
    hear(writer, "40 0007");
    reader = talk_resume(&hub, "reader", true);
    hear(reader, "62 0002");
    hear(reader, "3a 't' 0003 [0b 05] <sent>");
    hear(reader, "34 't' .... [0b 05 26 'a' 'b'] <waiting>");
    hear(reader, "32 't' .... [0b 05] <later>");
    hear_nothing(reader);
    node_stop(&hub.node);
    hear(reader, "e0 8b *");
}

/* Each burst reaches the node in one turn, and is more than an ordinary guest is given in one. */
Test(mqtt_session, a_crash_straight_after_a_confirmation_loses_nothing_of_a_burst)
{
    struct mqtt_node hub = mqtt_node_start("", "");
    subscribe_and_leave(&hub, "reader");
    rn_client *writer = node_client(&hub.node);
    static char payload[3000];
    process_signal(&hub.node.process, SIGSTOP);
    for (int i = 0; i < 1000; i++)
        rn_publish(writer, "t", payload, sizeof payload);
    process_signal(&hub.node.process, SIGCONT);
    cr_assert_eq(rn_flush(writer), RN_OK);
    int witness = talk_join(&hub, "witness");
    process_stop(&hub.node.process, SIGKILL);
    close(witness);
    rn_client_destroy(&writer);
    node_launch(&hub.node);
    int reader = talk_resume(&hub, "reader", true);
    for (int id = 1; id <= 1000; id++)
        hear(reader, "34 't' %04x *", id);
    node_stop(&hub.node);
}

Test(mqtt_session, a_clean_start_and_an_expiry_end_it_for_good)
{
    struct mqtt_node hub = mqtt_node_start("session-expiry='1s'", "");
    subscribe_and_leave(&hub, "cleaned");
    talk_join(&hub, "cleaned");
    crash(&hub);
    say(talk_resume(&hub, "cleaned", false), "e0 00 [11 00000000]");
    subscribe_and_leave(&hub, "expired");
    AWAIT(node_figure(&hub.node, "gateways.0.sessions") == 0);
    talk_resume(&hub, "expired", false);
    node_stop(&hub.node);
}

Test(mqtt_session, a_will_that_a_crash_prevented_follows_the_restart)
{
    struct mqtt_node hub = mqtt_node_start("", "");
    subscribe_and_leave(&hub, "heir");
    int client = talk_dial(&hub);
    say(client, "10 'MQTT' 04 0e 0000 'plug' 't' 'offline'");
    hear(client, "20 00 00");
    crash(&hub);
    hear(talk_resume(&hub, "heir", true), "32 't' 0001 [] <offline>");
    node_stop(&hub.node);
}

Test(mqtt_session, a_full_queue_drops_the_oldest_and_says_so)
{
    struct mqtt_node hub = mqtt_node_start("queue='1KiB'", "");
    subscribe_and_leave(&hub, "reader");
    int writer = talk_join(&hub, "writer");
    for (int id = 1; id <= 5; id++) {
        say(writer, "32 't' %04x [] <%d%0400d>", id, id, 0);
        hear(writer, "40 %04x", id);
    }
    cr_assert_eq(node_figure(&hub.node, "gateways.0.lost"), 3);
    assert_contains(node_stop(&hub.node), "MQTT client \"reader\" has missed");
    node_launch(&hub.node);
    int reader = talk_resume(&hub, "reader", true);
    hear(reader, "32 't' 0004 [26 'runnel-gap' '3'] <4>*");
    hear(reader, "32 't' 0005 [] <5>*");
    node_stop(&hub.node);
}

/* A reader that is connected, and acknowledges none of five messages. Gives the next run's log. */
static const char *end_while_behind(int signal, const char *first_after)
{
    struct mqtt_node hub = mqtt_node_start("queue='4KiB'", "");
    subscribe_and_leave(&hub, "reader");
    int reader = talk_resume(&hub, "reader", true), writer = talk_join(&hub, "writer");
    for (int id = 1; id <= 5; id++) {
        say(writer, "32 't' %04x [] <%d%0400d>", id, id, 0);
        hear(writer, "40 %04x", id);
    }
    process_stop(&hub.node.process, signal);
    close(reader);
    node_launch(&hub.node);
    hear(talk_resume(&hub, "reader", true), "%s", first_after);
    return node_stop(&hub.node);
}

Test(mqtt_session, one_that_is_behind_at_a_crash_is_told_of_the_gap)
{
    assert_contains(end_while_behind(SIGKILL, "3a 't' 0001 [26 'runnel-gap' 'unknown'] <1>*"),
                    "\"reader\" was behind when this node crashed");
}

Test(mqtt_session, one_that_is_behind_at_a_stop_has_no_gap)
{
    cr_assert_null(strstr(end_while_behind(SIGTERM, "3a 't' 0001 [] <1>*"), "was behind"));
}

Test(mqtt_session, a_torn_journal_gives_what_came_before_and_a_foreign_one_is_refused)
{
    struct mqtt_node hub = mqtt_node_start("", "");
    const char *path = scratch_printf("%s/mqtt/sessions", hub.node.data);
    subscribe_and_leave(&hub, "reader");
    node_stop(&hub.node);
    struct stat file;
    cr_assert(stat(path, &file) == 0 && truncate(path, file.st_size - 1) == 0);
    node_launch(&hub.node);
    talk_resume(&hub, "reader", true);
    assert_contains(node_stop(&hub.node), "incomplete or damaged");

    cr_assert_eq(truncate(path, 3), 0);
    struct outcome outcome = runnel(ARGS("run", hub.node.config));
    cr_assert_eq(outcome.status, 1);
    assert_contains(outcome.err, "move it away");
}

Test(mqtt_session, the_journal_is_written_afresh_while_messages_flow)
{
    struct mqtt_node hub = mqtt_node_start("queue='1MiB'", "");
    const char *path = scratch_printf("%s/mqtt/sessions", hub.node.data);
    subscribe_and_leave(&hub, "reader");
    rn_client *writer = node_client(&hub.node);
    static char large[2 << 20];
    for (int i = 0; i < 9; i++)
        rn_publish(writer, "t", large, sizeof large);
    publish_text(writer, "t", "before");
    AWAIT(node_figure(&hub.node, "gateways.0.lost") == 9);
    struct stat file;
    AWAIT(stat(path, &file) == 0 && file.st_size < 1 << 23);
    publish_text(writer, "t", "after");
    cr_assert_eq(rn_flush(writer), RN_OK);
    rn_client_destroy(&writer);
    crash(&hub);
    int reader = talk_resume(&hub, "reader", true);
    hear(reader, "34 't' .... [26 'runnel-gap' '9'] <before>");
    hear(reader, "34 't' .... [] <after>");
    node_stop(&hub.node);
}

static struct mqtt_node start_guarded(const char *more)
{
    const char *hash = strstr(hash_by_passwd("sesame-sesame\n"), "$argon2");
    cr_assert(hash);
    return mqtt_node_start(
        "auth='required'",
        scratch_printf("<user name='plug' password-hash='%s' role='devices'/>"
                       "<role name='devices' max-sessions='1'>"
                       "<allow action='publish subscribe' topic='home/#'/></role>%s",
                       hash, more));
}

Test(mqtt_session, one_connection_too_many_is_not_told_that_its_password_is_wrong)
{
    const char *http = free_address();
    struct mqtt_node hub = start_guarded(scratch_printf("<http listen='%s'/>", http));
    int first = talk_dial(&hub), older = talk_dial(&hub), newer = talk_dial(&hub);
    say(first, "10 'MQTT' 04 c2 0000 'a' 'plug' 'sesame-sesame'");
    hear(first, "20 00 00");
    say(older, "10 'MQTT' 04 c2 0000 'b' 'plug' 'sesame-sesame'");
    hear(older, "20 00 03");
    say(newer, "10 'MQTT' 05 c2 0000 [] 'c' 'plug' 'sesame-sesame'");
    hear(newer, "20 00 97 *");
    struct process curl =
        process_start(ARGS("curl", "--noproxy", "*", "-uplug:sesame-sesame", "-d1",
                           "-w[%{http_code}]", scratch_printf("http://%s/topics/home/a", http)),
                      NULL);
    assert_contains(process_wait(&curl).out, "[429]");
    node_stop(&hub.node);
}

Test(mqtt_session, a_users_session_keeps_its_role_across_a_crash)
{
    struct mqtt_node hub = start_guarded("");
    int stranger = talk_dial(&hub), plug = talk_dial(&hub);
    say(stranger, "10 'MQTT' 04 80 0000 'c' 'plug'");
    hear(stranger, "20 00 05");
    say(plug, "10 'MQTT' 04 c0 0000 'c' 'plug' 'sesame-sesame'");
    say(plug, "82 0001 '#' 01 'test/nosubscribe' 01");
    say(plug, "32 '$SYS/bridge' 0001");
    hear(plug, "20 00 00");
    hear(plug, "90 0001 01 80");
    hear(plug, "40 0001");
    say(plug, "32 'bank' 0002");
    hear_close(plug);

    crash(&hub);
    cr_assert_eq(node_command(&hub.node, ARGS("pub", "bank", "secret")).status, 0);
    cr_assert_eq(node_command(&hub.node, ARGS("pub", "home/a", "open")).status, 0);
    plug = talk_dial(&hub);
    say(plug, "10 'MQTT' 04 c0 0000 'c' 'plug' 'sesame-sesame'");
    hear(plug, "20 01 00");
    hear(plug, "32 'home/a' 0001 <open>");
    node_stop(&hub.node);
}

Test(mqtt_session, a_token_is_a_password_that_takes_over_nobody_else_and_ends_when_revoked)
{
    struct mqtt_node hub = mqtt_node_start(
        "", scratch_printf("<listen endpoint='%s' auth='required'/>", free_endpoint()));
    const char *uri = node_command(&hub.node, ARGS("share", "home/#", "--name", "friend")).out;
    int anonymous = talk_resume(&hub, "c", false), bearer = talk_dial(&hub);
    say(bearer, "10 'MQTT' 05 40 0000 [] 'c' '%.*s'", (int)strcspn(uri, "\n"), uri);
    say(bearer, "82 0001 [] 'home/#' 00");
    say(bearer, "32 'home/a' 0002 []");
    hear(bearer, "20 00 00 *");
    hear(bearer, "90 0001 [] 00");
    hear(bearer, "40 0002 87 *");
    hear_nothing(anonymous);
    cr_assert_eq(node_command(&hub.node, ARGS("revoke", "friend")).status, 0);
    hear(bearer, "e0 87 *");
    node_stop(&hub.node);
}

Test(mqtt_session, a_listener_refuses_its_forbidden_filter_to_a_session_that_has_it)
{
    struct mqtt_node strict = {.port = free_port()};
    struct mqtt_node hub = mqtt_node_start(
        "", scratch_printf("<mqtt listen='127.0.0.1:%s' forbid='t'/>", strict.port));
    subscribe_and_leave(&hub, "reader");
    int reader = talk_resume(&strict, "reader", true);
    say(reader, "82 0001 [] 't' 01");
    hear(reader, "90 0001 [1f 'this listener forbids that filter'] 80");
    node_stop(&hub.node);
}

Test(mqtt_session, one_that_the_broker_ends_counts_as_a_gap)
{
    struct mqtt_node hub = mqtt_node_start(
        "", scratch_printf("<listen endpoint='%s' auth='required'/>", free_endpoint()));
    const char *uri = node_command(&hub.node, ARGS("share", "t", "--name", "friend")).out;
    int bearer = talk_dial(&hub);
    say(bearer, "10 'MQTT' 05 40 0000 [11 00000100] 'c' '%.*s'", (int)strcspn(uri, "\n"), uri);
    say(bearer, "82 0001 [] 't' 01");
    hear(bearer, "20 00 00 *");
    hear(bearer, "90 0001 [] 01");
    cr_assert_eq(node_command(&hub.node, ARGS("revoke", "friend")).status, 0);
    hear(bearer, "e0 87 *");
    cr_assert_eq(node_figure(&hub.node, "gateways.0.gaps"), 1);
    node_stop(&hub.node);
}
