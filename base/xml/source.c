#include "base/xml/source.h"

#include "base/text.h"
#include "base/xml/tree.h"

#include <ctype.h>
#include <iconv.h>
#include <stdio.h>
#include <strings.h>

/* Encodings */

enum {
    ENCODING_NAME_SIZE = 40
};

/* What the XML declaration says, or "". */
static void find_declared_encoding(struct bytes content, char name[ENCODING_NAME_SIZE])
{
    char head[200];
    snprintf(head, sizeof head, "%.*s", BYTES_ARGS(content));
    head[strcspn(head, ">")] = '\0';
    const char *key = strstr(head, "<?xml") ? strstr(head, "encoding") : NULL;
    if (!key || sscanf(key, "encoding = %*1[\"']%39[-_A-Za-z0-9]", name) != 1)
        name[0] = '\0';
}

/* The bytes outrank the declaration, which editors leave as it was when they save in another way.
 */
static const char *choose_encoding(struct bytes content, char declared[ENCODING_NAME_SIZE])
{
    if (bytes_start_with(content, "\xff\xfe") || (content.size > 1 && !content.data[1]))
        return "UTF-16LE";
    if (bytes_start_with(content, "\xfe\xff") || (content.size > 1 && !content.data[0]))
        return "UTF-16BE";
    if (bytes_start_with(content, "\xef\xbb\xbf") || utf8_valid_size(content) == content.size)
        return "UTF-8";
    find_declared_encoding(content, declared);
    bool is_western = !declared[0] || strncasecmp(declared, "UTF", 3) == 0 ||
                      strcasecmp(declared, "ISO-8859-1") == 0;
    return is_western ? "WINDOWS-1252" : declared;
}

/* On failure, `text` holds what came before the fault. */
static bool convert(struct bytes content, const char *encoding, struct buffer *text)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return false;
    size_t room = 4 * content.size + 1;
    char *in = (char *)content.data, *out = buffer_reserve(text, room);
    bool converted = iconv(converter, &in, &content.size, &out, &room) != (size_t)-1;
    text->size = (size_t)(out - text->data);
    iconv_close(converter);
    return converted;
}

/* Returns the number of the last line. */
static unsigned unify_line_ends(struct buffer *text)
{
    unsigned line = 1;
    size_t kept = 0;
    for (size_t at = 0; at < text->size; at++) {
        char character = text->data[at];
        if (character == '\r' && at + 1 < text->size && text->data[at + 1] == '\n')
            continue;
        text->data[kept++] = (char)(character == '\r' ? '\n' : character);
        line += character == '\r' || character == '\n';
    }
    text->size = kept;
    return line;
}

static bool decode(const char *file, struct bytes content, struct buffer *text,
                   struct mistakes *mistakes)
{
    char declared[ENCODING_NAME_SIZE];
    const char *encoding = choose_encoding(content, declared);
    bool decoded = convert(content, encoding, text);
    size_t before_nul = strlen(buffer_string(text));
    decoded = decoded && before_nul == text->size;
    text->size = before_nul;
    unsigned line = unify_line_ends(text);
    if (!decoded)
        mistake_at(mistakes, (struct place){file, line},
                   "this cannot be read as %s text; save the file as UTF-8", encoding);
    return decoded;
}

/* Markup */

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
    repair->at += starts(repair->at, "\xef\xbb\xbf") ? 3 : 0;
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
        decode(file, content, &text, mistakes) &&
        repair_markup(&(struct repair){buffer_string(&text), {file, 1}, source, mistakes});
    buffer_release(&text);
    return usable;
}
