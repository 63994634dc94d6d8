/* Binds the ports of slets to channels, as `in` and `out` say. */
#include "base/text.h"
#include "slets/pi/ports.h"
#include "slets/plan/catalogue.h"
#include "slets/plan/planner.h"

struct channel_plan *planner_channel(struct planner *planner, const char *name, struct place place)
{
    struct channel_plan *channel = map_get(&planner->channels, bytes_of(name));
    if (!channel) {
        channel = POOL_NEW(&planner->checker->pool, struct channel_plan);
        *channel = (struct channel_plan){.name = name, .place = place, .fingerprint = 1};
        channel->buffer = buffer_plan_default();
        map_put(&planner->channels, bytes_of(name), channel);
        list_append(&planner->mesh->channels, &channel->of_mesh);
    }
    return channel;
}

void planner_bind(struct planner *planner, struct binding wanted, bool is_output)
{
    struct list *of_channel = is_output ? &wanted.channel->writers : &wanted.channel->readers;
    const struct binding *last = LIST_ITEM(of_channel->last, struct binding, of_channel);
    if (last && last->slet == wanted.slet && last->port == wanted.port) {
        MISTAKE(planner, wanted.place, "channel \"%s\" is named twice here; remove one",
                wanted.channel->name);
        return;
    }
    struct binding *binding = POOL_NEW(&planner->checker->pool, struct binding);
    *binding = wanted;
    if (!wanted.slet->kind || !wanted.slet->kind->stands_for_pub)
        list_append(of_channel, &binding->of_channel);
    list_append(is_output ? &binding->slet->outputs : &binding->slet->inputs, &binding->of_slet);
}

/* The ports of one side of a slet: its kind's, and those that its config adds if the kind lets it.
 */
struct ports {
    const char **names;
    size_t count;
    bool is_open;
};

static struct ports ports_of(struct pool *pool, const char *const *of_kind, const char *words)
{
    struct ports ports = {.count = ports_count(of_kind)};
    ports.is_open = strcmp(of_kind[ports.count - 1], "*") == 0;
    ports.count -= ports.is_open;
    size_t most = ports.count + (ports.is_open && words ? strlen(words) / 2 + 1 : 0);
    ports.names = pool_zeroed(pool, (most + 1) * sizeof *ports.names);
    memcpy(ports.names, of_kind, ports.count * sizeof *ports.names);
    return ports;
}

const char *const *planner_own_ports(struct planner *planner, const char *const *of_kind)
{
    return ports_of(&planner->checker->pool, of_kind, NULL).names;
}

static size_t find_port(struct planner *planner, struct ports *ports, const char *name,
                        struct place place)
{
    struct alternatives alternatives = {.typed = name};
    for (size_t port = 0; port < ports->count; port++) {
        if (strcmp(ports->names[port], name) == 0)
            return port;
        alternatives_offer(&alternatives, ports->names[port]);
    }
    if (ports->is_open) {
        ports->names[ports->count] = name;
        return ports->count++;
    }
    MISTAKE(planner, place, "this kind has no port \"%.80s\"; %s", name,
            alternatives_advice(&alternatives));
    return 0;
}

/* Each word is CHANNEL or PORT:CHANNEL. A kind with no ports of its own names one after each
 * channel. `ports` is NULL if the kind is unknown. */
static void bind_words(struct planner *planner, struct slet_plan *slet, struct ports *ports,
                       const struct setting *words, bool is_output)
{
    struct pool *pool = &planner->checker->pool;
    const char *rest = words->text;
    bool has_own_port = ports && ports->count > 0;
    for (struct bytes word; (word = take_word(&rest)).size;) {
        char *port = pool_string(pool, word), *colon = strchr(port, ':');
        struct setting name = {.text = colon ? colon + 1 : port};
        struct binding binding = {.slet = slet, .place = words->place};
        struct error error;
        if (name_type(&name, pool, &error) != RN_OK) {
            MISTAKE(planner, words->place, "channel %s", error.message);
            planner->lost_a_writer |= is_output;
            continue;
        }
        if (colon)
            *colon = '\0';
        if (ports && (colon || !has_own_port))
            binding.port = find_port(planner, ports, port, words->place);
        binding.channel = planner_channel(planner, name.text, words->place);
        planner_bind(planner, binding, is_output);
    }
}

void planner_read_side(struct planner *planner, struct slet_plan *slet,
                       const struct setting *common, int side)
{
    const struct descriptor *kind = slet->descriptor;
    const char *const *ports = !kind ? NULL : side == OUT ? kind->outputs : kind->inputs;
    const struct property *property = &slet_properties[side];
    const struct setting *words = &common[side];
    const char *rest = words->text;
    bool is_blank = !words->written || (rest && take_word(&rest).size == 0);

    struct ports named =
        ports ? ports_of(&planner->checker->pool, ports, words->text) : (struct ports){0};
    *(side == OUT ? &slet->output_ports : &slet->input_ports) = named.names;
    if (kind && !ports && words->written)
        MISTAKE(planner, words->place, "an <%s> has no %s; remove it, or use a <pi>", role_of(kind),
                property->name);
    else if (ports && is_blank)
        MISTAKE(planner, slet->place, "<%s kind=\"%s\"> lacks the attribute %s; give it %s",
                role_of(kind), kind->name, property->name, property->help);
    else if (words->text)
        bind_words(planner, slet, ports ? &named : NULL, words, side == OUT);
    planner->lost_a_writer |= side == OUT && ports && !slet->outputs.count;
}

void planner_refuse_unfed(struct planner *planner, const struct channel_plan *channel)
{
    struct suggestion suggestion = {.typed = bytes_of(channel->name)};
    list_each (other, &planner->mesh->channels, struct channel_plan, of_mesh) {
        if ((other->writers.count || other->rejecters.count) &&
            planner->checker->mistakes.count < MISTAKES_MAX)
            suggestion_offer(&suggestion, other->name);
    }
    if (channel->declared)
        warn_at(planner->checker, channel->place,
                "nobody feeds channel \"%s\" but what is published to @%s/%s", channel->name,
                planner->mesh->name, channel->name);
    else if (suggestion.best)
        MISTAKE(planner, channel->place, "nobody feeds channel \"%s\"; did you mean \"%s\"?",
                channel->name, suggestion.best);
    else if (!planner->lost_a_writer)
        MISTAKE(planner, channel->place,
                "nobody feeds channel \"%s\"; name it in the out of a slet in mesh \"%s\"",
                channel->name, planner->mesh->name);
}
