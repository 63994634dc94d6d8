#include "base/xml/source.h"

#include "base/xml/encoding.h"
#include "base/xml/tree.h"

#include <ctype.h>

struct repair {
    const char *at;
    struct place place;
    struct buffer *source;
    struct mistakes *mistakes;
};

static bool starts(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static void copy(struct repair *repair, size_t size)
{
    for (size_t i = 0; i < size; i++)
        repair->place.line += repair->at[i] == '\n';
    buffer_append(repair->source, (struct bytes){repair->at, size});
    repair->at += size;
}

/* How far it is to the end of the next `closer`, or else of the text. */
static size_t size_through(const char *text, const char *closer)
{
    size_t size = 0;
    while (text[size] && !starts(text + size, closer))
        size++;
    return text[size] ? size + strlen(closer) : size;
}

static void drop_declaration(struct repair *repair)
{
    copy(repair, strspn(repair->at, " \t\n"));
    if (!starts(repair->at, "<?xml") || !isspace((uint8_t)repair->at[5]))
        return;
    for (const char *end = repair->at + size_through(repair->at, ">"); repair->at < end;) {
        if (*repair->at == '\n')
            copy(repair, 1);
        else
            repair->at++;
    }
}

static bool starts_reference(const char *text)
{
    size_t size = 1 + (text[1] == '#');
    while (isalnum((uint8_t)text[size]))
        size++;
    return size > 1 && text[size] == ';';
}

static void escape(struct repair *repair, const char *reference, const char *otherwise)
{
    mistake_at(repair->mistakes, repair->place,
               "XML does not allow a bare %c in an attribute; write %s (in an expression, %s)",
               *repair->at++, reference, otherwise);
    buffer_append(repair->source, bytes_of(reference));
}

/* A value whose closing quote is missing runs over the end of its tag and into the next. */
static bool ends_tag(const char *text)
{
    return *text == '>' && text[1 + strspn(text + 1, " \t\n")] == '<';
}

static bool repair_value(struct repair *repair)
{
    struct place opened = repair->place;
    char quote = *repair->at;
    for (copy(repair, 1); *repair->at != quote;) {
        if (!*repair->at || ends_tag(repair->at)) {
            mistake_at(repair->mistakes, opened,
                       "a value in this tag is not closed; add the missing %c", quote);
            return false;
        }
        if (*repair->at == '<')
            escape(repair, "&lt;", "LT or LE");
        else if (*repair->at == '&' && !starts_reference(repair->at))
            escape(repair, "&amp;", "AND");
        else
            copy(repair, 1);
    }
    copy(repair, 1);
    return true;
}

static bool repair_tag(struct repair *repair)
{
    /* Counted here, because libxml2 takes quadratic time over one tag's attributes. */
    for (unsigned values = 0; values <= XML_MAX_ATTRIBUTES; values++) {
        copy(repair, strcspn(repair->at, "\"'>"));
        if (!*repair->at || *repair->at == '>')
            return true;
        if (!repair_value(repair))
            return false;
    }
    mistake_at(repair->mistakes, repair->place, "too many attributes; the limit is %d",
               XML_MAX_ATTRIBUTES);
    return false;
}

static bool repair_markup(struct repair *repair)
{
    drop_declaration(repair);
    while (*repair->at) {
        if (*repair->at != '<')
            copy(repair, strcspn(repair->at, "<"));
        else if (starts(repair->at, "<!--"))
            copy(repair, size_through(repair->at, "-->"));
        else if (repair->at[1] == '!' || repair->at[1] == '?')
            copy(repair, size_through(repair->at, ">"));
        else if (!repair_tag(repair))
            return false;
    }
    return true;
}

bool xml_source_prepare(const char *file, struct bytes content, struct buffer *source,
                        struct mistakes *mistakes)
{
    struct buffer text = {0};
    bool usable =
        xml_decode(file, content, &text, mistakes) &&
        repair_markup(&(struct repair){buffer_string(&text), {file, .line = 1}, source, mistakes});
    buffer_release(&text);
    return usable;
}
