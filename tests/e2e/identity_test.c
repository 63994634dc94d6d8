/* Users by key and by password, their limits, the renewal of keys, and the audit topic. */
#include "base/clock.h"
#include "base/memory.h"
#include "tests/support/node.h"

#include <criterion/criterion.h>
#include <signal.h>
#include <sodium.h>
#include <sys/stat.h>

#define ROLE "<role name='r'><allow action='publish subscribe' topic='t/#'/></role>"
#define SESAME RN_OPTIONS("user", "bob", "password", "sesame")

/* A node that starts open, and gets the rest by reloads. */
static struct node node;
static const char *first_config, *guarded, *listener;

static const char *line_of(struct outcome outcome)
{
    cr_assert_eq(outcome.status, 0, "%s", outcome.err);
    return first_line(outcome.out);
}

static const char *keygen(const char *name)
{
    return line_of(runnel(ARGS("keygen", scratch_path(name))));
}

static const char *with_key(const char *keys, const char *limits)
{
    return scratch_printf("<user name='ann' key='%s' role='r' %s/>", keys, limits);
}

/* The cheapest hash that there is, to keep the tests quick. */
static const char *with_password(const char *password)
{
    char hash[crypto_pwhash_STRBYTES];
    cr_assert(sodium_init() >= 0 &&
              crypto_pwhash_str(hash, password, strlen(password), 1, 8 * KIB) == 0);
    return scratch_printf("<user name='bob' password-hash='%s' role='r'/>", hash);
}

static struct outcome reload_with(const char *listeners, const char *users)
{
    const char *end = strstr(first_config, "</broker>");
    scratch_write(strrchr(node.config, '/') + 1,
                  scratch_printf("%.*s%s" ROLE "%s%s", (int)(end - first_config), first_config,
                                 listeners, users, end));
    return node_command(&node, ARGS("reload"));
}

static void admit(const char *users)
{
    struct outcome outcome = reload_with(listener, users);
    cr_assert_eq(outcome.status, 0, "%s", outcome.err);
    cr_assert_null(strstr(outcome.err, "next start"));
}

static const char *address_of(const char *endpoint, const char *key)
{
    return scratch_printf("runnel://%s/?k=%s", endpoint + strlen("tcp://"), key);
}

/* Returns the address that users dial. */
static const char *start(const char *users)
{
    node = node_start("a", NULL, NULL);
    first_config = scratch_read(node.config);
    guarded = free_endpoint();
    listener = scratch_printf("<listen endpoint='%s' auth='required'/>", guarded);
    const char *key_file = scratch_printf("%s/node.key", node.data);
    const char *address = address_of(guarded, line_of(runnel(ARGS("keygen", "--show", key_file))));
    admit(users);
    return address;
}

static rn_client *log_in(const char *address, const char *const *credentials)
{
    rn_client *client = rn_client_new();
    cr_assert_eq(rn_identify(client, credentials), RN_OK, "%s", rn_error(client));
    cr_assert_eq(rn_connect(client, address), RN_OK, "%s", rn_error(client));
    return client;
}

static rn_client *reader(const char *address, const char *const *credentials)
{
    rn_client *client = log_in(address, credentials);
    cr_assert_eq(rn_subscribe(client, "t/#", NULL, NULL), RN_OK, "%s", rn_error(client));
    return client;
}

static void assert_refused(const char *address, const char *const *credentials, const char *reason)
{
    rn_client *client = rn_client_new();
    if (credentials)
        cr_assert_eq(rn_identify(client, credentials), RN_OK, "%s", rn_error(client));
    cr_assert_eq(rn_connect(client, address), RN_REFUSED, "%s", rn_error(client));
    assert_contains(rn_error(client), reason);
    rn_client_destroy(&client);
}

static void assert_hears(rn_client *client, const char *text)
{
    cr_assert_eq(node_command(&node, ARGS("pub", "t/x", text)).status, 0);
    cr_assert_str_eq(next_payload(client), text);
}

/* With an environment of its own, as another user of the machine has. */
static struct process start_as(const char *variable, const char *other, const char *const *words)
{
    const char *all[16] = {"env", "XDG_STATE_HOME=/nowhere", variable, other, built("runnel")};
    for (size_t i = 0; words[i]; i++)
        all[5 + i] = words[i];
    return process_start(all, NULL);
}

static const char *key_variable(const char *name)
{
    return scratch_printf("RUNNEL_KEY=%s", scratch_path(name));
}

Test(identity, keygen_makes_a_private_key_that_clients_use_unasked_and_never_overwrites_it)
{
    const char *key = line_of(runnel(ARGS("keygen")));
    struct stat file;
    cr_assert(stat(scratch_path("state/runnel/user.key"), &file) == 0 &&
              (file.st_mode & 0777) == 0600);
    cr_assert_eq(runnel(ARGS("keygen")).status, 1);
    cr_assert_str_eq(line_of(runnel(ARGS("keygen", "--show"))), key);

    const char *address = start(with_key(key, ""));
    assert_contains(node_command(&node, ARGS("status")).out, address);
    cr_assert_eq(runnel(ARGS("pub", "t/x", "1", "--broker", address)).status, 0);
    assert_contains(runnel(ARGS("pub", "u", "1", "--broker", address)).err, "\"ann\" may not");
    cr_assert_str_neq(line_of(runnel(ARGS("keygen", "--force"))), key);
    assert_refused(address, NULL, "does not know this key");
    node_stop(&node);
}

Test(identity, what_passwd_prints_admits_that_password)
{
    struct process passwd =
        runnel_start_reading(scratch_write("in", "sésame 1\r\n"), ARGS("passwd"));
    const char *hash = line_of(process_wait(&passwd));
    assert_contains(hash, "$argon2id$");
    const char *address =
        start(scratch_printf("<user name='bob' password-hash='%s' role='r'/>", hash));
    struct process pub = start_as("RUNNEL_USER=bob", "RUNNEL_PASSWORD=sésame 1",
                                  ARGS("pub", "t/x", "1", "--broker", address));
    cr_assert_eq(process_wait(&pub).status, 0, "%s", process_err(&pub));
    cr_assert_null(strstr(node_stop(&node), "sésame"));

    struct outcome outcome = runnel(ARGS("passwd", "sesame"));
    cr_assert(outcome.status == 2 && !strstr(outcome.err, "sesame"));
}

Test(identity, wrong_passwords_tell_no_names_and_are_slowed_without_ending_a_session)
{
    const char *address = start(with_password("sesame"));
    rn_client *bob = reader(address, SESAME);
    assert_refused(address, NULL, "$RUNNEL_USER");
    assert_refused(address, RN_OPTIONS("user", "eve", "password", "x"), "wrong name or password");
    for (int i = 0; i < 5; i++)
        assert_refused(address, RN_OPTIONS("user", "bob", "password", "x"),
                       "wrong name or password");
    assert_refused(address, SESAME, "too many wrong passwords");
    assert_hears(bob, "still here");
    rn_client_destroy(&bob);
    node_stop(&node);
}

Test(identity, a_new_password_ends_the_sessions_of_the_old_one)
{
    const char *address = start(with_password("sesame"));
    struct process sub = start_as("RUNNEL_USER=bob", "RUNNEL_PASSWORD=sesame",
                                  ARGS("sub", "t/#", "--broker", address));
    process_await_err(&sub, "subscribed");
    admit(with_password("barley"));
    cr_assert_eq(process_wait(&sub).status, 1);
    assert_contains(process_err(&sub), "another password");
    node_stop(&node);
}

Test(identity, a_config_with_a_secret_in_the_wrong_place_is_refused_without_quoting_it)
{
    const char *key = keygen("ann"),
               *secret = scratch_printf("%.61s", scratch_read(scratch_path("ann")));
    const char *const cases[][2] = {
        {"<user name='a' password='sesame'/>", "no plain password"},
        {"<user name='a' password-hash='sesame'/>", "Argon2id"},
        {"<user name='a'/>", "no way to prove"},
        {with_key(secret, ""), "this is a secret key"},
        {with_key(key + 1, ""), "cut short"},
        {scratch_printf("%s<user name='b' key='%s'/>", with_key(key, ""), key), "has that key"},
        {scratch_printf("<user name='b' key='%s' role='s'/>", key), "no role \"s\""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *text =
            scratch_printf("<runnel><broker>" ROLE "%s</broker></runnel>", cases[i][0]);
        struct outcome outcome = runnel(ARGS("check", scratch_write("c.xml", text)));
        cr_assert_eq(outcome.status, 2, "%s", text);
        assert_contains(outcome.err, cases[i][1]);
        cr_assert(!strstr(outcome.err, "sesame") && !strstr(outcome.err, secret + 30));
    }
}

Test(identity, the_library_takes_a_key_as_a_file_or_as_its_line_and_refuses_half_a_login)
{
    const char *key = keygen("ann"), *address = start(with_key(key, ""));
    rn_client *client = reader(
        address, RN_OPTIONS("key", scratch_printf("%.61s", scratch_read(scratch_path("ann")))));
    assert_hears(client, "hello");
    cr_assert_eq(rn_identify(client, SESAME), RN_INVALID);
    rn_client_destroy(&client);

    client = rn_client_new();
    cr_assert_eq(rn_identify(client, NULL), RN_INVALID);
    cr_assert_eq(rn_identify(client, RN_OPTIONS("user", "bob")), RN_INVALID);
    cr_assert_eq(rn_identify(client, RN_OPTIONS("key", key)), RN_INVALID);
    assert_contains(rn_error(client), "public key");
    chmod(scratch_path("ann"), 0644);
    cr_assert_eq(rn_identify(client, RN_OPTIONS("key", scratch_path("ann"))), RN_INVALID);
    assert_contains(rn_error(client), "chmod 600");
    rn_client_destroy(&client);
    node_stop(&node);
}

Test(identity, a_user_has_two_keys_for_a_while_and_only_the_old_one_is_cut_off)
{
    const char *old = keygen("old"), *new = keygen("new"), *address = start(with_key(old, ""));
    struct process sub =
        start_as(key_variable("old"), "A=", ARGS("sub", "t/#", "--broker", address));
    process_await_err(&sub, "subscribed");
    admit(with_key(scratch_printf("%s %s", old, new), ""));
    rn_client *client = reader(address, RN_OPTIONS("key", scratch_path("new")));
    assert_hears(client, "both");
    process_await_out(&sub, "both\n");

    admit(with_key(new, ""));
    cr_assert_eq(process_wait(&sub).status, 1);
    assert_hears(client, "one");
    rn_client_destroy(&client);
    node_stop(&node);
}

Test(identity, a_client_with_both_addresses_outlasts_the_nodes_old_key)
{
    const char *ann = with_key(keygen("ann"), ""), *old = start(ann), *next = free_endpoint();
    const char *both = scratch_printf("%s,%s", old, address_of(next, keygen("next.key")));
    const char *renewed =
        scratch_printf("<listen endpoint='%s' auth='required' key-file='next.key'/>", next);
    struct process sub = start_as(key_variable("ann"), "A=", ARGS("sub", "t/#", "--broker", both));
    process_await_err(&sub, "subscribed");
    assert_contains(reload_with(scratch_printf("%s%s", listener, renewed), ann).out,
                    "added listener");
    assert_contains(reload_with(renewed, ann).out, "removed listener");
    process_await_err(&sub, "is back");
    cr_assert_eq(node_command(&node, ARGS("pub", "t/x", "renewed")).status, 0);
    process_await_out(&sub, "renewed\n");

    struct outcome in_place =
        reload_with(scratch_printf("<listen endpoint='%s' auth='required'/>", next), ann);
    cr_assert_eq(in_place.status, 1);
    assert_contains(in_place.err, "another port");
    process_stop(&sub, SIGTERM);
    node_stop(&node);
}

Test(identity, sessions_and_subscriptions_are_counted_across_a_users_connections)
{
    const char *key = keygen("ann"), *const *ann = RN_OPTIONS("key", scratch_path("ann"));
    const char *address = start(with_key(key, "max-sessions='2' max-subscriptions='1'"));
    rn_client *first = reader(address, ann), *second = log_in(address, ann);
    cr_assert_eq(rn_subscribe(second, "t/b", NULL, NULL), RN_REFUSED);
    assert_contains(rn_error(second), "the limit is 1 for ann");
    assert_refused(address, ann, "the limit is 2 for ann");
    rn_client_destroy(&first);
    AWAIT(rn_subscribe(second, "t/b", NULL, NULL) == RN_OK);
    admit(scratch_printf("<role name='s' extends='r' max-subscriptions='2'/>"
                         "<user name='ann' key='%s' role='s'/>",
                         key));
    cr_assert_eq(rn_subscribe(second, "t/c", NULL, NULL), RN_OK);
    cr_assert_eq(rn_subscribe(second, "t/d", NULL, NULL), RN_REFUSED);
    rn_client_destroy(&second);
    node_stop(&node);
}

Test(identity, a_rate_holds_across_connections_and_loses_nothing)
{
    const char *address = start(with_key(keygen("ann"), "max-rate='1000'"));
    const char *lines = numbered_lines("lines", 500, 0);
    struct process sub = node_sub(&node, ARGS("t/x", "--count", "1500"));
    int64_t began = clock_steady();
    for (int i = 0; i < 3; i++) {
        struct process pub = start_as(
            key_variable("ann"), "A=", ARGS("pub", "t/x", "--file", lines, "--broker", address));
        assert_contains(process_wait(&pub).err, "published 500");
    }
    cr_assert_geq(clock_steady() - began, 400 * MILLISECOND); /* 1,100 may go at once. */
    const char *text = scratch_read(lines);
    cr_assert(strcmp(process_wait(&sub).out, scratch_printf("%s%s%s", text, text, text)) == 0);
    node_stop(&node);
}

Test(identity, a_reader_that_is_behind_gets_no_more_queue_than_its_limit_and_is_told_of_the_gap)
{
    const char *address = start(with_key(keygen("ann"), "max-buffered='64KiB'"));
    struct process sub = start_as(
        key_variable("ann"), "A=", ARGS("sub", "t/x", "--queue", "64MiB", "--broker", address));
    process_await_err(&sub, "subscribed");
    process_signal(&sub, SIGSTOP);
    const char *lines = numbered_lines("lines", 6000, 1000);
    cr_assert_eq(node_command(&node, ARGS("pub", "t/x", "--file", lines)).status, 0);
    json_int_t queued = node_figure(&node, "queued_bytes");
    cr_assert(queued > 0 && queued < 512 * (json_int_t)KIB, "%lld", queued);
    process_signal(&sub, SIGCONT);
    process_await_err(&sub, "gap: ");
    process_stop(&sub, SIGTERM);
    node_stop(&node);
}

static long total_count(const char *audit, const char *part)
{
    long total = 0;
    while ((audit = strstr(audit, part)) && (audit = strstr(audit, "\"count\":")))
        total += strtol(audit + strlen("\"count\":"), NULL, 10);
    return total;
}

Test(identity, the_audit_has_who_managed_what_and_each_refusal_but_no_secret)
{
    const char *address = start(with_password("sesame")), *unknown = keygen("eve");
    struct process audit = node_sub(&node, ARGS("$SYS/audit/#"));
    rn_client *bob = log_in(address, SESAME);
    cr_assert_eq(rn_subscribe(bob, "$SYS/audit/#", NULL, NULL), RN_REFUSED);
    for (int i = 0; i < 10; i++)
        rn_publish(bob, "u", "", 0);
    cr_assert_eq(rn_flush(bob), RN_REFUSED);
    assert_refused(address, RN_OPTIONS("user", "sesame", "password", "bob"), "wrong");
    assert_refused(address, RN_OPTIONS("key", scratch_path("eve")), "does not know");
    struct process stranger = start_as("A=", "B=", ARGS("reload", "--broker", node.endpoint));
    cr_assert_eq(process_wait(&stranger).status, 1);
    stranger = start_as("A=", "B=", ARGS("archive", "forget", "n", "--broker", node.endpoint));
    cr_assert_eq(process_wait(&stranger).status, 1);
    cr_assert_eq(reload_with(listener, "<user name='x' key='sesame'/>").status, 2);
    admit("");

    const char *const expected[] = {
        "\"refused\",\"action\":\"subscribe\",\"subject\":\"$SYS/audit/#\",\"kind\":\"user\"",
        "\"identity\":\"bob\",\"address\":\"127.0.0.1\"",
        "\"refused\",\"action\":\"publish\",\"subject\":\"u\"",
        "wrong name or password",
        scratch_printf("\"subject\":\"%s\"", unknown),
        "\"refused\",\"action\":\"manage\",\"subject\":\"reload\",\"kind\":\"anonymous\"",
        "\"refused\",\"action\":\"manage\",\"subject\":\"forget name=n\"",
        "\"allowed\",\"action\":\"manage\",\"subject\":\"reload\",\"kind\":\"owner\"",
        "\"failed\",\"action\":\"manage\",\"subject\":\"reload\"",
        "\"subject\":\"removed user bob\"",
        "\"action\":\"stay\"",
    };
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        process_await_out(&audit, expected[i]);
    AWAIT(total_count(process_out(&audit), "\"subject\":\"u\"") == 10);
    cr_assert_null(strstr(process_stop(&audit, SIGTERM).out, "sesame"));
    rn_client_destroy(&bob);
    node_stop(&node);
}
