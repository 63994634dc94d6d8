#include "filters/expression/like.h"

#include "base/text.h"

/* A byte that is not UTF-8 counts as a character. */
static struct bytes take_character(struct reader *reader)
{
    size_t size = reader->rest.size && (uint8_t)reader->rest.data[0] >= 0x80
                      ? utf8_character_size(reader->rest)
                      : 1;
    return read_fixed(reader, size ? size : 1);
}

/* One step of a pattern. After an escape at the very end, `literal` is empty and matches nothing.
 */
struct element {
    char wildcard;
    struct bytes literal;
};

static struct element take_element(struct reader *pattern, struct bytes escape)
{
    struct bytes character = take_character(pattern);
    if (escape.size && bytes_equal(character, escape))
        return (struct element){.literal = take_character(pattern)};
    if (bytes_are(character, "%") || bytes_are(character, "_"))
        return (struct element){.wildcard = character.data[0]};
    return (struct element){.literal = character};
}

static bool take_match(struct reader *text, struct element element)
{
    struct bytes character = take_character(text);
    return character.size && (element.wildcard || bytes_equal(character, element.literal));
}

/* Moves to the next place where the pattern could start, and returns how far that was. */
static size_t skip_ahead(struct reader *text, struct reader pattern, struct bytes escape)
{
    struct bytes first = take_element(&pattern, escape).literal;
    if (first.size == 0 || text->rest.size == 0)
        return 0;
    const char *found = memchr(text->rest.data, first.data[0], text->rest.size);
    return read_fixed(text, found ? (size_t)(found - text->rest.data) : text->rest.size).size;
}

/* On a mismatch only the latest % takes one more character: whatever an earlier one could gain by
 * taking more, the latest can gain too. */
bool like_matches(struct bytes text, struct bytes pattern, struct bytes escape, int64_t *steps_left)
{
    struct reader input = reader_of(text), rule = reader_of(pattern);
    struct reader retry_input = {0}, retry_rule = {0};
    while (--*steps_left >= 0) {
        if (input.rest.size == 0 && rule.rest.size == 0)
            return true;
        struct element element = take_element(&rule, escape);
        if (element.wildcard == '%') {
            if (rule.rest.size == 0)
                return true;
            retry_input = input;
            retry_rule = rule;
        } else if (take_match(&input, element)) {
            continue;
        } else if (take_character(&retry_input).size == 0) {
            return false;
        }
        *steps_left -= (int64_t)skip_ahead(&retry_input, retry_rule, escape);
        input = retry_input;
        rule = retry_rule;
    }
    return false;
}
