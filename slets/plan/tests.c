#include "slets/plan/tests.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "base/units.h"
#include "filters/types.h"

#define LONGEST_TEST (INT64_C(3650) * 86400 * SECOND)

enum {
    NAME,
    START,
    LENGTH,
};

enum {
    CHANNEL,
    TOPIC,
    ITEM,
    AT,
};

static rn_status start_type(struct setting *setting, struct pool *pool, struct error *error)
{
    (void)pool;
    if (timestamp_parse(bytes_of(setting->text), NULL, 0, &setting->duration, error) != RN_OK)
        return RN_INVALID;
    if (setting->duration < 0 || setting->duration > INT64_MAX - 2 * LONGEST_TEST)
        return FAIL(error, RN_INVALID, "a test starts between the years 1970 and 2240");
    return RN_OK;
}

static rn_status offset_type(struct setting *setting, struct pool *pool, struct error *error)
{
    (void)pool;
    if (parse_duration(bytes_of(setting->text), &setting->duration, error) != RN_OK)
        return RN_INVALID;
    if (setting->duration > LONGEST_TEST)
        return FAIL(error, RN_INVALID, "a test covers at most 3650d");
    return RN_OK;
}

const struct descriptor test_descriptor = {
    .name = "test",
    .help = "Items to give a mesh on a virtual clock, and those to expect of it.",
    .properties =
        (const struct property[]){
            [NAME] = {"name", text_type, "a few words on what it shows", .required = true},
            [START] = {"start", start_type, "the time at which its clock starts",
                       .fallback = "2000-01-01T00:00:00Z"},
            [LENGTH] = {"for", offset_type, "how long its clock runs at least", .fallback = "0s"},
            {0},
        },
};

const struct descriptor given_descriptor = {
    .name = "given",
    .help = "An item that a test puts into a channel, or publishes.",
    .properties =
        (const struct property[]){
            [CHANNEL] = {"channel", name_type, "the channel to put it in"},
            [TOPIC] = {"topic", topic_type, "its topic"},
            [ITEM] = {"item", text_type, "its payload", .required = true},
            [AT] = {"at", offset_type, "its time since the start, such as 90s"},
            {0},
        },
};

const struct descriptor expect_descriptor = {
    .name = "expect",
    .help = "The next item that a test must see in a channel.",
    .properties =
        (const struct property[]){
            [CHANNEL] = {"channel", name_type, "the channel to watch", .required = true},
            [TOPIC] = {"topic", topic_type, "its topic"},
            [ITEM] = {"item", text_type, "its payload"},
            [AT] = {"at", offset_type, "when it passes, since the start"},
            {0},
        },
};

static void find_channel(struct checker *checker, const struct mesh_plan *mesh,
                         const struct setting *name)
{
    struct alternatives alternatives = {.typed = name->text};
    list_each (channel, &mesh->channels, struct channel_plan, of_mesh) {
        if (strcmp(channel->name, name->text) == 0)
            return;
        alternatives_offer(&alternatives, channel->name);
    }
    mistake_at(&checker->mistakes, name->place, "this mesh has no channel \"%s\"; %s", name->text,
               alternatives_advice(&alternatives));
}

static struct test_step *read_step(struct checker *checker, const struct mesh_plan *mesh,
                                   const struct descriptor *descriptor,
                                   const struct xml_element *element)
{
    const struct setting *settings = element_read(checker, descriptor, element, NULL);
    if (settings[CHANNEL].text)
        find_channel(checker, mesh, &settings[CHANNEL]);
    struct test_step *step = POOL_NEW(&checker->pool, struct test_step);
    *step = (struct test_step){.place = element->place,
                               .channel = settings[CHANNEL].text,
                               .topic = settings[TOPIC].text,
                               .item = settings[ITEM].text,
                               .at = settings[AT].text ? settings[AT].duration : -1};
    return step;
}

static void read_given(struct checker *checker, const struct mesh_plan *mesh,
                       struct test_plan *test, const struct xml_element *element)
{
    const struct test_step *last = LIST_ITEM(test->given.last, struct test_step, of_test);
    struct test_step *step = read_step(checker, mesh, &given_descriptor, element);
    if (!xml_attribute(element, "channel") && !xml_attribute(element, "topic"))
        mistake_at(&checker->mistakes, step->place, "<given> needs a channel or a topic");
    if (step->at < 0)
        step->at = last ? last->at : 0;
    if (last && step->at < last->at)
        mistake_at(&checker->mistakes, step->place,
                   "this <given> is earlier than the one before it; put them in order");
    list_append(&test->given, &step->of_test);
}

static void read_expect(struct checker *checker, const struct mesh_plan *mesh,
                        struct test_plan *test, const struct xml_element *element)
{
    struct test_step *step = read_step(checker, mesh, &expect_descriptor, element);
    if (!xml_attribute(element, "item") && (step->topic || step->at >= 0))
        mistake_at(&checker->mistakes, step->place, "an <expect> with a topic or at needs an item");
    if (step->at > test->length)
        test->length = step->at;
    list_append(&test->expected, &step->of_test);
}

static void read_test(struct checker *checker, struct mesh_plan *mesh,
                      const struct xml_element *element)
{
    const struct setting *settings =
        element_read(checker, &test_descriptor, element, NAMES("given", "expect"));
    struct test_plan *test = POOL_NEW(&checker->pool, struct test_plan);
    *test = (struct test_plan){.name = settings[NAME].text,
                               .start = settings[START].duration,
                               .length = settings[LENGTH].duration};
    list_each (child, &element->children, struct xml_element, sibling) {
        if (xml_is(child, "given"))
            read_given(checker, mesh, test, child);
        else if (xml_is(child, "expect"))
            read_expect(checker, mesh, test, child);
    }
    if (!test->expected.count)
        mistake_at(&checker->mistakes, element->place, "this <test> cannot fail; add an <expect>");
    list_append(&mesh->tests, &test->of_mesh);
}

void test_plans_read(struct checker *checker, const struct xml_element *element,
                     struct mesh_plan *mesh)
{
    list_each (child, &element->children, struct xml_element, sibling) {
        if (xml_is(child, "test"))
            read_test(checker, mesh, child);
    }
}
