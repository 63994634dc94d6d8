/* A real `runnel run`, on a port of its own, and clients of it. */
#pragma once

#include "tests/support/process.h"
#include "tests/support/scratch.h"

#include <jansson.h>
#include <runnel/runnel.h>

struct node {
    struct process process;
    const char *name, *endpoint, *config, *data;
};

/* A loopback endpoint that no other test, in any process, is given while this one runs. */
const char *free_endpoint(void);

/* Such an endpoint's "127.0.0.1:1234", and its "1234". */
const char *free_address(void);
const char *free_port(void);

/* Writes the config of a broker with a free endpoint and a data folder of its own. `in_broker` and
 * `after_broker` are XML, or NULL. A name such as "eu/hub" gives it a cluster. */
struct node node_prepare(const char *name, const char *in_broker, const char *after_broker);

/* Starts a prepared or stopped node, and waits until it is ready. */
void node_launch(struct node *node);

/* Both of those. */
struct node node_start(const char *name, const char *in_broker, const char *after_broker);

/* With SIGTERM. Fails the test unless the node ends well. Returns its log. */
const char *node_stop(struct node *node);

/* build/runnel, with `--broker` after the command's name. */
struct process node_command_start(const struct node *node, const char *const *arguments);
struct outcome node_command(const struct node *node, const char *const *arguments);

/* Starts `sub` with these arguments, and waits until it is subscribed. */
struct process node_sub(const struct node *node, const char *const *arguments);

rn_client *node_client(const struct node *node);

/* A number from the node's status, by a path such as "events.dropped" or "links.0.sent"; or -1. */
json_int_t node_figure(const struct node *node, const char *path);

/* The payload of the client's next event, which must come. */
const char *next_payload(rn_client *client);
void publish_text(rn_client *client, const char *topic, const char *text);

/* Publish {"n":N} for each N, both ends included. The first is on the topic "in". */
void node_publish_range(const struct node *node, int first, int last);
void node_publish_range_to(const struct node *node, const char *topic, int first, int last);

/* A file of lines that count from 1 to `count`, padded to `width` bytes. Returns its path. */
const char *numbered_lines(const char *name, size_t count, size_t width);
