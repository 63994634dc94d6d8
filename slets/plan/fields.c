/* Follows what is known of items downstream, and holds each slet's expressions against it. Where
 * nothing is known, or anything is in doubt, it says nothing. */
#include "base/text.h"
#include "filters/expression/selection.h"
#include "filters/item_type.h"
#include "filters/types.h"
#include "slets/plan/types.h"

extern const struct filter_kind where_filter, select_filter;

struct review {
    struct checker *checker;
    const struct slet_plan *slet;
    struct map given; /* By slet, the type of what it emits. */
    struct map known; /* By channel, the type of what it carries. */
};

/* Follows a path as far as its types are known. Gives the field at its end, if it gets there. If
 * the path must be a mistake, it appends the rest of a sentence to `complaint`. */
static const struct field *follow(const struct item_type *type, const struct node *step,
                                  struct buffer *complaint)
{
    const struct field *field = NULL;
    for (; type && step && type->sort != SORT_MEDIA; step = step->next) {
        if (step->literal.type != VALUE_TEXT) {
            type = type->element;
            field = NULL;
            continue;
        }
        struct bytes name = step->literal.text;
        const struct field *outer = field;
        if ((field = item_type_field(type, name))) {
            type = field->type;
            continue;
        }
        struct suggestion near = {.typed = name};
        for (size_t i = 0; i < type->field_count; i++)
            suggestion_offer(&near, type->fields[i].name);
        /* Any two short names are near, such as x and y. */
        bool is_slip = near.best && (near.distance == 0 || strlen(near.best) > 2);
        bool is_open = type->sort == SORT_POSITION || type->sort == SORT_RECORD;
        if (bytes_are(name, "alt") && is_slip && strcmp(near.best, "lat") == 0)
            is_slip = false; /* An altitude is the usual company of a latitude. */
        if (!is_slip && is_open && !type->is_closed)
            return NULL;

        buffer_printf(complaint, "has no field \"%.*s\"", BYTES_ARGS(name));
        if (outer)
            buffer_printf(complaint, " in \"%s\"", outer->name);
        if (near.best)
            buffer_printf(complaint, "; did you mean \"%s\"?", near.best);
        else if (is_open)
            buffer_printf(complaint, "; add it to the select that feeds the channel");
        else
            buffer_printf(complaint, ", which is of type %s; correct the path", type->name);
        return NULL;
    }
    return step ? NULL : field;
}

static const struct item_type *type_of(struct review *review, const struct channel_plan *channel)
{
    return channel->type ? channel->type : map_get(&review->known, MAP_KEY(channel));
}

/* Spends the complaint, which may be empty. */
static void complain(struct review *review, const char *channel, struct buffer *complaint,
                     struct place place)
{
    if (complaint->size)
        mistake_at(&review->checker->mistakes, place, "channel \"%s\" %s", channel,
                   buffer_string(complaint));
    buffer_release(complaint);
}

static void review_buffer_key(struct review *review, const struct channel_plan *channel)
{
    for (const struct node *node = expression_nodes(channel->buffer.per); node;
         node = node->older) {
        struct buffer complaint = {0};
        if (node->operation == OPERATION_PATH)
            follow(type_of(review, channel), node->operands, &complaint);
        complain(review, channel->name, &complaint, channel->place);
    }
}

/* Of merged inputs, it is enough that one may have the field. */
static void review_path(struct review *review, const struct node *path, struct place place)
{
    struct buffer complaint = {0};
    const char *channel = NULL;
    list_each (input, &review->slet->inputs, struct binding, of_slet) {
        if (input->port != 0)
            continue;
        complaint.size = 0;
        channel = input->channel->name;
        follow(type_of(review, input->channel), path->operands, &complaint);
        if (!complaint.size)
            break;
    }
    complain(review, channel, &complaint, place);
}

static void review_nodes(struct review *review, const struct node *newest, struct place place)
{
    for (const struct node *node = newest; node; node = node->older) {
        if (node->operation == OPERATION_PATH && review->checker->mistakes.count < MISTAKES_MAX)
            review_path(review, node, place);
    }
}

/* A condition and a key are lists of one, so one parser reads them all. */
static void review_list(struct review *review, const struct setting *setting)
{
    struct error error;
    struct selection *list = selection_parse(&(struct parser){
        .lexer = lexer_of("list", bytes_of(setting->text), &error), .takes_aggregates = true});
    if (list)
        review_nodes(review, list->nodes, setting->place);
    selection_destroy(&list);
}

static void review_settings(struct review *review, const struct descriptor *descriptor,
                            const struct setting *settings)
{
    for (size_t i = 0; descriptor->properties && descriptor->properties[i].name; i++) {
        property_type *type = descriptor->properties[i].type;
        if (!settings[i].text || !settings[i].written)
            continue;
        if (type == template_type || type == topic_type)
            review_nodes(review, template_nodes(settings[i].compiled), settings[i].place);
        else if (type == condition_type || type == selection_type ||
                 descriptor->properties[i].names_fields)
            review_list(review, &settings[i]);
    }
}

/* What a select list makes of items of the type `input`. */
static const struct item_type *select_type(struct pool *pool, const struct selection *selection,
                                           const struct item_type *input)
{
    bool has_star = selection_has_star(selection);
    if (has_star && (!input || input->sort != SORT_RECORD))
        return NULL;
    size_t inherited = has_star ? input->field_count : 0;
    struct item_type *type = POOL_NEW(pool, struct item_type);
    *type = (struct item_type){"object", SORT_RECORD, .is_closed = !has_star || input->is_closed};
    type->fields = pool_zeroed(pool, (selection->count + inherited) * sizeof *type->fields);

    struct buffer ignored = {0};
    for (size_t i = 0; i < selection->count; i++) {
        const struct node *value = selection->items[i].value;
        if (!value)
            continue;
        const struct field *source =
            value->operation == OPERATION_PATH ? follow(input, value->operands, &ignored) : NULL;
        struct field *field = &type->fields[type->field_count++];
        *field = source ? *source : (struct field){0};
        field->name = pool_string(pool, selection->items[i].name);
    }
    buffer_release(&ignored);
    for (size_t i = 0; i < inherited; i++) {
        if (!map_get(&selection->names, bytes_of(input->fields[i].name)))
            type->fields[type->field_count++] = input->fields[i];
    }
    return type;
}

/* NULL unless all of its inputs are of one type. */
static const struct item_type *input_type(struct review *review)
{
    const struct item_type *type = NULL;
    list_each (input, &review->slet->inputs, struct binding, of_slet) {
        if (input->of_slet.previous && type != type_of(review, input->channel))
            return NULL;
        type = type_of(review, input->channel);
    }
    return type;
}

static const struct item_type *output_type(struct review *review)
{
    const struct slet_plan *slet = review->slet;
    const struct property *properties = slet->descriptor->properties;
    if (slet->filter == &where_filter)
        return input_type(review);
    if (slet->filter != &select_filter && slet->descriptor->inputs)
        return NULL;
    for (size_t i = 0; properties && properties[i].name; i++) {
        if (properties[i].type == selection_type && slet->settings[i].text)
            return select_type(&review->checker->pool, slet->settings[i].compiled,
                               input_type(review));
    }
    return NULL;
}

static void review_output(struct review *review, const struct binding *output,
                          const struct item_type *given)
{
    const struct channel_plan *channel = output->channel;
    struct error reason;
    if (item_type_compare(given, channel->type, &reason) != RN_OK)
        mistake_at(&review->checker->mistakes, output->place,
                   "channel \"%s\" takes %s, and would reject what this gives: %s; change the "
                   "one or the other",
                   channel->name, channel->type->name, reason.message);

    list_each (writer, &channel->writers, struct binding, of_channel) {
        if (map_get(&review->given, MAP_KEY(writer->slet)) != given)
            return;
    }
    if (!channel->rejecters.count)
        map_put(&review->known, MAP_KEY(output->channel), (void *)given);
}

static void review_slet(struct review *review, struct slet_plan *const *slet)
{
    const struct descriptor *descriptor = (*slet)->descriptor;
    review->slet = *slet;

    /* Behind any other port, expressions may be about something put together from several. */
    const char *const *ports = descriptor->inputs;
    if (ports && strcmp(ports[0], "in") == 0) {
        review_settings(review, descriptor, (*slet)->settings);
        for (const struct setting *const *child = (*slet)->children; child && *child; child++)
            review_settings(review, (*slet)->kind->child, *child);
    }
    const struct item_type *given = output_type(review);
    if (!given)
        return;
    map_put(&review->given, MAP_KEY(*slet), (void *)given);
    list_each (output, &(*slet)->outputs, struct binding, of_slet)
        review_output(review, output, given);
}

static int compare_ranks(const void *left, const void *right)
{
    const struct slet_plan *const *a = left, *const *b = right;
    return ((*a)->rank > (*b)->rank) - ((*a)->rank < (*b)->rank);
}

void mesh_plans_review_fields(struct checker *checker, const struct list *plans)
{
    struct review review = {.checker = checker};
    list_each (mesh, plans, struct mesh_plan, of_node) {
        struct slet_plan **slets = pool_zeroed(&checker->pool, mesh->slets.count * sizeof(void *));
        size_t count = 0;
        list_each (slet, &mesh->slets, struct slet_plan, of_mesh) {
            if (slet->descriptor)
                slets[count++] = slet;
        }
        qsort(slets, count, sizeof(void *), compare_ranks);
        for (size_t i = 0; i < count; i++)
            review_slet(&review, &slets[i]);
        list_each (channel, &mesh->channels, struct channel_plan, of_mesh) {
            if (channel->buffer.per)
                review_buffer_key(&review, channel);
        }
    }
    map_release(&review.given);
    map_release(&review.known);
}
