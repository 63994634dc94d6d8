#include "tests/support/node.h"

#include "connectors/client/client.h"

#include <criterion/criterion.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

/* The port stays bound here, without listening. The kernel then gives it to nobody else, while a
 * broker, which also sets SO_REUSEADDR, can still listen on it. */
const char *free_endpoint(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int holder = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    cr_assert_eq(bind(holder, (struct sockaddr *)&address, size), 0);
    cr_assert_eq(setsockopt(holder, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)), 0);
    cr_assert_eq(getsockname(holder, (struct sockaddr *)&address, &size), 0);
    return scratch_printf("tcp://127.0.0.1:%d", ntohs(address.sin_port));
}

const char *free_address(void)
{
    return free_endpoint() + strlen("tcp://");
}

const char *free_port(void)
{
    return strrchr(free_endpoint(), ':') + 1;
}

struct node node_prepare(const char *name, const char *in_broker, const char *after_broker)
{
    const char *slash = strrchr(name, '/');
    const char *cluster = slash ? scratch_printf(" cluster='%.*s'", (int)(slash - name), name) : "";
    char *file = (char *)scratch_printf("%s", name);
    for (char *at; (at = strchr(file, '/'));)
        *at = '-';

    struct node node = {.name = name,
                        .endpoint = free_endpoint(),
                        .data = scratch_path(scratch_printf("%s-data", file))};
    node.config = scratch_write(
        scratch_printf("%s.xml", file),
        scratch_printf(
            "<runnel>\n<broker name='%s'%s listen='%s' data='%s'>%s</broker>\n%s</runnel>",
            slash ? slash + 1 : name, cluster, node.endpoint, node.data, in_broker ? in_broker : "",
            after_broker ? after_broker : ""));
    return node;
}

void node_launch(struct node *node)
{
    node->process = runnel_start(ARGS("run", node->config));
    process_await_err(&node->process, " is ready");
}

struct node node_start(const char *name, const char *in_broker, const char *after_broker)
{
    struct node node = node_prepare(name, in_broker, after_broker);
    node_launch(&node);
    return node;
}

const char *node_stop(struct node *node)
{
    struct outcome outcome = process_stop(&node->process, SIGTERM);
    cr_assert_eq(outcome.status, 0, "%s ended with %d:\n%s", node->name, outcome.status,
                 outcome.err);
    return outcome.err;
}

static struct process start(const struct node *node, const char *command, const char *const *rest)
{
    const char *words[48] = {command, "--broker", node->endpoint};
    for (size_t i = 0; rest[i]; i++) {
        cr_assert_lt(i + 4, COUNT_OF(words));
        words[i + 3] = rest[i];
    }
    return runnel_start(words);
}

struct process node_command_start(const struct node *node, const char *const *arguments)
{
    return start(node, arguments[0], arguments + 1);
}

struct outcome node_command(const struct node *node, const char *const *arguments)
{
    struct process process = node_command_start(node, arguments);
    return process_wait(&process);
}

struct process node_sub(const struct node *node, const char *const *arguments)
{
    struct process process = start(node, "sub", arguments);
    process_await_err(&process, "subscribed");
    return process;
}

rn_client *node_client(const struct node *node)
{
    rn_client *client = rn_client_new();
    rn_set_patience(client, 30000);
    cr_assert_eq(rn_connect(client, node->endpoint), RN_OK, "%s", rn_error(client));
    return client;
}

json_int_t node_figure(const struct node *node, const char *path)
{
    rn_client *client = node_client(node);
    struct buffer answer = {0};
    cr_assert_eq(client_manage(client, "status", NULL, &answer), RN_OK, "%s", rn_error(client));
    rn_client_destroy(&client);

    json_t *status = json_loadb(answer.data, answer.size, 0, NULL), *value = status;
    while (*path) {
        size_t size = strcspn(path, ".");
        value = json_is_array(value) ? json_array_get(value, strtoul(path, NULL, 10))
                                     : json_object_getn(value, path, size);
        path += size + (path[size] == '.');
    }
    json_int_t figure = json_is_integer(value) ? json_integer_value(value) : -1;
    json_decref(status);
    buffer_release(&answer);
    return figure;
}

const char *next_payload(rn_client *client)
{
    const rn_event *event;
    rn_status status = rn_next(client, 30000, &event);
    cr_assert_eq(status, RN_OK, "status %d: %s", status, rn_error(client));
    return scratch_printf("%.*s", (int)rn_event_size(event), (const char *)rn_event_payload(event));
}

void publish_text(rn_client *client, const char *topic, const char *text)
{
    cr_assert_eq(rn_publish(client, topic, text, strlen(text)), RN_OK, "%s", rn_error(client));
}

const char *numbered_lines(const char *name, size_t count, size_t width)
{
    const char *path = scratch_path(name);
    FILE *file = fopen(path, "w");
    cr_assert_not_null(file);
    for (size_t i = 1; i <= count; i++)
        fprintf(file, "%-*zu\n", (int)width, i);
    cr_assert_eq(fclose(file), 0);
    return path;
}

void node_publish_range(const struct node *node, int first, int last)
{
    node_publish_range_to(node, "in", first, last);
}

void node_publish_range_to(const struct node *node, const char *topic, int first, int last)
{
    rn_client *client = node_client(node);
    for (int n = first; n <= last; n++) {
        char payload[32];
        int size = snprintf(payload, sizeof payload, "{\"n\":%d}", n);
        cr_assert_eq(rn_publish(client, topic, payload, (size_t)size), RN_OK);
    }
    cr_assert_eq(rn_flush(client), RN_OK);
    rn_client_destroy(&client);
}
