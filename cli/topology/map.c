/* The map of a network, and the ways to draw it. */
#include "base/text.h"
#include "cli/report.h"
#include "cli/topology/topology.h"
#include "connectors/wire/endpoint.h"

static struct bytes cluster_of(const char *name)
{
    const char *slash = strrchr(name, '/');
    return (struct bytes){name, slash ? (size_t)(slash - name) : 0};
}

static const char *bare_name(const char *name)
{
    const char *slash = strrchr(name, '/');
    return slash ? slash + 1 : name;
}

const char *topology_endpoint_of(const json_t *status)
{
    size_t index;
    json_t *endpoint;
    const char *local = NULL;
    json_array_foreach (json_object_get(status, "listen"), index, endpoint) {
        const char *text = json_string_value(endpoint);
        if (!text || endpoint_is_wildcard(text))
            continue;
        if (!endpoint_is_local(text))
            return text;
        local = local ? local : text;
    }
    return local;
}

static json_t *map_link(const char *owner, const json_t *link)
{
    bool dials = text_is(link, "dialled", "here");
    const char *peer = text_of(link, "peer");
    return json_pack("{ss ss ss ss sI sb}", "from", dials ? owner : peer, "to",
                     dials ? peer : owner, "endpoint", dials ? text_of(link, "endpoint") : "",
                     "state", text_of(link, "state"), "delay", number_of(link, "delay"), "limited",
                     flag_of(link, "limited"));
}

json_t *topology_map(const json_t *statuses)
{
    size_t i, j;
    json_t *status, *link, *brokers = json_array(), *links = json_array();
    json_array_foreach (json_object_get(statuses, "brokers"), i, status) {
        const char *name = text_of(status, "name");
        json_array_append_new(brokers, json_pack("{ss sO? sI}", "name", name, "listen",
                                                 json_object_get(status, "listen"), "hops",
                                                 number_of(status, "hops")));
        json_array_foreach (json_object_get(status, "links"), j, link) {
            /* The dialling end tells of a link, unless that end is in another network. */
            if (text_is(link, "dialled", "here") || flag_of(link, "limited"))
                json_array_append_new(links, map_link(name, link));
        }
    }
    return json_pack("{so so sO?}", "brokers", brokers, "links", links, "problems",
                     json_object_get(statuses, "problems"));
}

/* Clusters. The brokers come cluster by cluster, and a cluster's own before those within it. */

struct outline {
    void (*open)(struct buffer *out, struct bytes cluster, int depth);
    void (*broker)(struct buffer *out, const json_t *map, const json_t *broker, int depth);
    void (*close)(struct buffer *out, int depth);
};

static bool is_within(struct bytes cluster, struct bytes outer)
{
    return outer.size == 0 ||
           (cluster.size >= outer.size && memcmp(cluster.data, outer.data, outer.size) == 0 &&
            (cluster.size == outer.size || cluster.data[outer.size] == '/'));
}

/* Writes the brokers from `*next` on that are within the cluster. */
static void walk(const struct outline *outline, const json_t *map, struct bytes cluster, int depth,
                 size_t *next, struct buffer *out)
{
    for (json_t *broker; (broker = json_array_get(json_object_get(map, "brokers"), *next));) {
        struct bytes own = cluster_of(text_of(broker, "name"));
        if (!is_within(own, cluster))
            return;
        if (own.size == cluster.size) {
            outline->broker(out, map, broker, depth);
            ++*next;
            continue;
        }
        struct bytes inner = {own.data, cluster.size + 1};
        while (inner.size < own.size && own.data[inner.size] != '/')
            inner.size++;
        outline->open(out, inner, depth);
        walk(outline, map, inner, depth + 1, next, out);
        if (outline->close)
            outline->close(out, depth);
    }
}

static void append_condition(struct buffer *out, const json_t *link)
{
    if (text_is(link, "state", "up"))
        report_append_delay(out, number_of(link, "delay"));
    else
        buffer_printf(out, "%s", text_of(link, "state"));
    if (flag_of(link, "limited"))
        buffer_printf(out, ", limited");
}

/* Text */

static void open_in_text(struct buffer *out, struct bytes cluster, int depth)
{
    report_line(out, "%*s%.*s/", 2 * depth, "", BYTES_ARGS(cluster));
}

static void broker_in_text(struct buffer *out, const json_t *map, const json_t *broker, int depth)
{
    const char *name = text_of(broker, "name");
    struct buffer rest = {0};
    size_t index;
    json_t *part;
    json_array_foreach (json_object_get(broker, "listen"), index, part)
        buffer_printf(&rest, "  %.*s", BYTES_ARGS(bytes_of(json_string_value(part))));
    report_line(out, "%*s%s%s%s", 2 * depth, "", bare_name(name), buffer_string(&rest),
                number_of(broker, "hops") ? "" : "  (asked here)");

    json_array_foreach (json_object_get(map, "links"), index, part) {
        bool dials = text_is(part, "from", name);
        if (!dials && !text_is(part, "to", name))
            continue;
        rest.size = 0;
        append_condition(&rest, part);
        report_line(out, "%*s  %s %s  %s", 2 * depth, "", dials ? "->" : "<-",
                    text_of(part, dials ? "to" : "from"), buffer_string(&rest));
    }
    buffer_release(&rest);
}

void topology_write_text(const json_t *map, struct buffer *out)
{
    walk(&(struct outline){open_in_text, broker_in_text, NULL}, map, bytes_of(""), 0, &(size_t){0},
         out);
}

/* DOT */

static void append_quoted(struct buffer *out, const char *prefix, struct bytes text)
{
    buffer_printf(out, "\"%s", prefix);
    size_t start = out->size;
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '&')
            buffer_printf(out, "&amp;");
        else
            buffer_printf(out, "%s%c", strchr("\"\\", text.data[i]) ? "\\" : "", text.data[i]);
    }
    buffer_printf(out, "\"");
    buffer_string(out);
    text_make_printable(out->data + start);
}

static void open_in_dot(struct buffer *out, struct bytes cluster, int depth)
{
    buffer_printf(out, "%*ssubgraph ", 2 * depth, "");
    append_quoted(out, "cluster ", cluster);
    buffer_printf(out, " {\n%*slabel=", 2 * depth + 2, "");
    append_quoted(out, "", cluster);
    buffer_printf(out, ";\n");
}

static void broker_in_dot(struct buffer *out, const json_t *map, const json_t *broker, int depth)
{
    (void)map;
    buffer_printf(out, "%*s", 2 * depth, "");
    append_quoted(out, "", bytes_of(text_of(broker, "name")));
    buffer_printf(out, " [label=");
    append_quoted(out, "", bytes_of(bare_name(text_of(broker, "name"))));
    buffer_printf(out, "];\n");
}

static void close_in_dot(struct buffer *out, int depth)
{
    buffer_printf(out, "%*s}\n", 2 * depth, "");
}

void topology_write_dot(const json_t *map, struct buffer *out)
{
    buffer_printf(out, "graph runnel {\n  node [shape=box];\n");
    walk(&(struct outline){open_in_dot, broker_in_dot, close_in_dot}, map, bytes_of(""), 1,
         &(size_t){0}, out);
    size_t index;
    json_t *link;
    struct buffer label = {0};
    json_array_foreach (json_object_get(map, "links"), index, link) {
        label.size = 0;
        append_condition(&label, link);
        buffer_printf(out, "  ");
        append_quoted(out, "", bytes_of(text_of(link, "from")));
        buffer_printf(out, " -- ");
        append_quoted(out, "", bytes_of(text_of(link, "to")));
        buffer_printf(out, " [label=");
        append_quoted(out, "", buffer_bytes(&label));
        buffer_printf(out, "%s];\n", text_is(link, "state", "up") ? "" : ", style=dashed");
    }
    buffer_printf(out, "}\n");
    buffer_release(&label);
}

/* XML */

/* Where it is dialled, or else where it listens, unless that is an earlier broker's too: brokers
 * on different machines have the same loopback. */
static const char *choose_endpoint(const json_t *map, const json_t *broker, json_t *taken)
{
    size_t index;
    json_t *link;
    const char *endpoint = topology_endpoint_of(broker);
    json_array_foreach (json_object_get(map, "links"), index, link) {
        if (text_is(link, "to", text_of(broker, "name")) && text_is(link, "state", "up") &&
            !flag_of(link, "limited"))
            endpoint = text_of(link, "endpoint");
    }
    if (!endpoint || json_object_get(taken, endpoint))
        return NULL;
    json_object_set_new(taken, endpoint, json_true());
    return endpoint;
}

static bool is_first_between(const json_t *link, json_t *seen)
{
    const char *from = text_of(link, "from"), *to = text_of(link, "to");
    json_t *of_from = json_object_get(seen, from), *of_to = json_object_get(seen, to);
    if (!of_to || of_from == of_to || json_object_get(of_from, to) || json_object_get(of_to, from))
        return false;
    json_object_set_new(of_from, to, json_true());
    return true;
}

void topology_write_xml(const json_t *map, struct buffer *out)
{
    size_t index;
    json_t *broker, *link, *taken = json_object(), *seen = json_object();
    buffer_printf(out, "<topology>\n");
    json_array_foreach (json_object_get(map, "brokers"), index, broker) {
        const char *name = text_of(broker, "name"), *endpoint = choose_endpoint(map, broker, taken);
        json_object_set_new(seen, name, json_object());
        buffer_printf(out, "  <broker");
        blueprint_write_attribute(out, "name", bytes_of(bare_name(name)));
        if (cluster_of(name).size)
            blueprint_write_attribute(out, "cluster", cluster_of(name));
        if (endpoint)
            blueprint_write_attribute(out, "endpoint", bytes_of(endpoint));
        buffer_printf(out, "/>\n");
    }
    json_array_foreach (json_object_get(map, "links"), index, link) {
        if (flag_of(link, "limited") || !is_first_between(link, seen))
            continue;
        buffer_printf(out, "  <link");
        blueprint_write_attribute(out, "from", bytes_of(text_of(link, "from")));
        blueprint_write_attribute(out, "to", bytes_of(text_of(link, "to")));
        buffer_printf(out, "/>\n");
    }
    buffer_printf(out, "</topology>\n");
    json_decref(taken);
    json_decref(seen);
}
