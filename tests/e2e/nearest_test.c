/* A client with several brokers. */
#include "base/clock.h"
#include "connectors/client/client.h"
#include "tests/support/node.h"
#include "tests/support/relay.h"

#include <criterion/criterion.h>
#include <signal.h>

static rn_client *client_of(const char *brokers)
{
    return node_client(&(struct node){.endpoint = brokers});
}

/* A call that the loss of a broker cuts short is made again. */
static const char *broker_of(rn_client *client)
{
    struct buffer answer = {0};
    AWAIT(client_manage(client, "status", NULL, &answer) == RN_OK);
    json_t *status = json_loadb(answer.data, answer.size, 0, NULL);
    const char *name = scratch_printf("%s", json_string_value(json_object_get(status, "name")));
    json_decref(status);
    buffer_release(&answer);
    return name;
}

static const char *choice_among(const char *brokers)
{
    rn_client *client = client_of(brokers);
    const char *name = broker_of(client);
    rn_client_destroy(&client);
    return name;
}

Test(nearest, wins_wherever_it_is_listed_and_again_at_each_failover)
{
    struct node far = node_start("far", NULL, NULL), middle = node_start("middle", NULL, NULL),
                near = node_start("near", NULL, NULL);
    rn_client *client =
        client_of(scratch_printf("%s,%s,%s", relay_start(middle.endpoint, 30 * MILLISECOND),
                                 near.endpoint, relay_start(far.endpoint, 120 * MILLISECOND)));
    cr_assert_str_eq(broker_of(client), "near");
    process_stop(&near.process, SIGKILL);
    cr_assert_str_eq(broker_of(client), "middle");

    node_launch(&near);
    cr_assert_str_eq(broker_of(client), "middle", "a working session is kept");
    node_stop(&middle);
    cr_assert_str_eq(broker_of(client), "near");
    node_stop(&near);
    cr_assert_str_eq(broker_of(client), "far");
    rn_client_destroy(&client);
    node_stop(&far);
}

Test(nearest, the_first_live_one_wins_among_equals)
{
    struct node a = node_start("a", NULL, NULL), b = node_start("b", NULL, NULL);
    for (int i = 0; i < 3; i++) {
        cr_assert_str_eq(choice_among(scratch_printf("%s,%s", a.endpoint, b.endpoint)), "a");
        cr_assert_str_eq(
            choice_among(scratch_printf("%s,%s,%s", free_endpoint(), b.endpoint, a.endpoint)), "b");
    }
    node_stop(&a);
    node_stop(&b);
}

/* Tried in turn, these would use up any patience. */
Test(nearest, dead_and_silent_entries_do_not_hold_up_a_live_one)
{
    struct node silent = node_start("silent", NULL, NULL), live = node_start("live", NULL, NULL);
    process_signal(&silent.process, SIGSTOP);
    const char *brokers = live.endpoint;
    for (int i = 0; i < 31; i++)
        brokers = scratch_printf("%s,%s,%s", silent.endpoint, free_endpoint(), brokers);
    cr_assert_str_eq(choice_among(brokers), "live");

    rn_client *client = rn_client_new();
    cr_assert_eq(rn_connect(client, scratch_printf("%s,%s", brokers, brokers)), RN_INVALID);
    cr_assert_str_eq(rn_error(client), "too many brokers; name at most 64");
    rn_client_destroy(&client);
    process_stop(&silent.process, SIGKILL);
    node_stop(&live);
}
