#include "slets/plan/buffer_plan.h"

#include "base/units.h"
#include "filters/types.h"

#include <ctype.h>

enum {
    FORM,
    SIZE,
    KEYS,
    DISK,
    OVERFLOW,
    SETTING_COUNT
};

enum {
    DEFAULT_SIZE = 64 * MIB,
    DEFAULT_KEYS = 100000,
    DEFAULT_SPILL_SIZE = 1024 * MIB,
};

#define FORMS "write last 100, last 5m, latest per room, last 10 per room or all"

struct buffer_plan buffer_plan_default(void)
{
    return (struct buffer_plan){.form = {.max_size = DEFAULT_SIZE, .max_keys = DEFAULT_KEYS}};
}

/* Unlike take_word(), it does not take 1,000 for two words. */
static struct bytes next_word(const char **text)
{
    const char *start = *text + strspn(*text, " \t\r\n");
    *text = start + strcspn(start, " \t\r\n");
    return (struct bytes){start, (size_t)(*text - start)};
}

static rn_status parse_extent(struct bytes word, struct window_form *form, struct error *error)
{
    if (!word.size)
        return FAIL(error, RN_INVALID, "last lacks a count or a time; " FORMS);
    rn_status status = isdigit((uint8_t)word.data[word.size - 1])
                           ? parse_count(word, &form->count, error)
                           : parse_duration(word, &form->age, error);
    if (status == RN_OK && !form->count && !form->age)
        return FAIL(error, RN_INVALID, "it would keep nothing; write more than 0, or leave it out");
    return status;
}

rn_status buffer_type(struct setting *setting, struct pool *pool, struct error *error)
{
    struct buffer_plan *plan = POOL_NEW(pool, struct buffer_plan);
    *plan = buffer_plan_default();
    plan->exists = true;
    setting->compiled = plan;

    const char *rest = setting->text;
    struct bytes first = next_word(&rest);
    bool is_last = bytes_are(first, "last"), is_all = bytes_are(first, "all");
    plan->form.count = bytes_are(first, "latest");
    if (is_last && parse_extent(next_word(&rest), &plan->form, error) != RN_OK)
        return RN_INVALID;

    struct bytes per = next_word(&rest);
    if (!(is_last || is_all || plan->form.count) ||
        (per.size && (is_all || !bytes_are(per, "per"))))
        return FAIL(error, RN_INVALID, "\"%.80s\" is not a buffer; " FORMS, setting->text);
    if (!per.size)
        return RN_OK;
    struct setting key = {.text = rest + strspn(rest, " ")};
    if (condition_type(&key, pool, error) != RN_OK) {
        error_prefix(error, "after per, ");
        return RN_INVALID;
    }
    plan->per = key.compiled;
    return RN_OK;
}

rn_status buffer_keys_type(struct setting *setting, struct pool *pool, struct error *error)
{
    (void)pool;
    rn_status status = parse_count(bytes_of(setting->text), &setting->number, error);
    if (status == RN_OK && setting->number == 0)
        return FAIL(error, RN_INVALID, "it cannot be zero; write a larger number, or leave it out");
    return status;
}

/* NULL if nothing is wrong. */
static const char *fault_of_overflow(const struct buffer_plan *plan)
{
    if (!plan->exists)
        return "this channel has no buffer to overflow; add one, such as buffer=\"last 100\"";
    if (buffer_keeps_all(plan))
        return "buffer=\"all\" is on disk, and takes no overflow; limit it with buffer-disk";
    if (plan->blocks && !plan->form.age)
        return "waiting makes no room in a buffer that goes by count, so it would block for ever; "
               "keep a time, such as last 5m, or choose another overflow";
    if (plan->spills && plan->per)
        return "a buffer with per cannot spill; raise buffer-size, or choose another overflow";
    return NULL;
}

struct buffer_plan buffer_plan_read(struct checker *checker, const struct descriptor *descriptor,
                                    const struct setting *settings)
{
    for (const struct property *at = descriptor->properties; at->type != buffer_type; at++)
        settings++;
    const struct setting *form = &settings[FORM], *disk = &settings[DISK];
    struct buffer_plan plan =
        form->text ? *(const struct buffer_plan *)form->compiled : buffer_plan_default();
    if (form->written && !form->text)
        return plan;

    struct bytes overflow = bytes_of(settings[OVERFLOW].text);
    plan.blocks = bytes_are(overflow, "block");
    plan.spills = bytes_are(overflow, "spill");
    bool is_on_disk = plan.spills || buffer_keeps_all(&plan);
    plan.form.overflow = plan.blocks || is_on_disk            ? OVERFLOW_ALLOW
                         : bytes_are(overflow, "drop-newest") ? OVERFLOW_DROP_NEWEST
                                                              : OVERFLOW_DROP_OLDEST;
    plan.form.max_size = settings[SIZE].text ? settings[SIZE].number : plan.form.max_size;
    plan.form.max_keys = settings[KEYS].text ? settings[KEYS].number : plan.form.max_keys;
    plan.max_disk = disk->text ? disk->number : plan.spills ? DEFAULT_SPILL_SIZE : 0;
    for (size_t i = 0; i < SETTING_COUNT; i++)
        plan.fingerprint =
            fingerprint_text(settings[i].text ? settings[i].text : "", plan.fingerprint);

    const char *fault = overflow.size ? fault_of_overflow(&plan) : NULL;
    if (fault)
        mistake_at(&checker->mistakes, settings[OVERFLOW].place, "%s", fault);
    else if (disk->text && !is_on_disk)
        mistake_at(&checker->mistakes, disk->place,
                   "this buffer is not on disk; remove buffer-disk, or add overflow=\"spill\"");
    return plan;
}
