#include "base/xml/encoding.h"

#include "base/text.h"

#include <iconv.h>
#include <stdio.h>
#include <strings.h>

#define BOM "\xef\xbb\xbf"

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

static const char *choose_legacy_encoding(const char *declared)
{
    bool is_western = !declared[0] || strncasecmp(declared, "UTF", 3) == 0 ||
                      strcasecmp(declared, "ISO-8859-1") == 0;
    return is_western ? "WINDOWS-1252" : declared;
}

/* The bytes outrank the declaration, which editors leave as it was when they save in another way.
 */
static const char *choose_encoding(struct bytes content, char declared[ENCODING_NAME_SIZE])
{
    if (bytes_start_with(content, "\xff\xfe") || (content.size > 1 && !content.data[1]))
        return "UTF-16LE";
    if (bytes_start_with(content, "\xfe\xff") || (content.size > 1 && !content.data[0]))
        return "UTF-16BE";
    if (bytes_start_with(content, BOM) || utf8_valid_size(content) == content.size)
        return "UTF-8";
    find_declared_encoding(content, declared);
    return choose_legacy_encoding(declared);
}

/* On failure, `text` holds what came before the fault. */
static bool convert(struct bytes content, const char *from, const char *to, struct buffer *text)
{
    iconv_t converter = iconv_open(to, from);
    if ((intptr_t)converter == -1)
        return false;
    size_t room = 4 * content.size + 1;
    char *in = (char *)content.data, *out = buffer_reserve(text, room);
    bool converted = iconv(converter, &in, &content.size, &out, &room) != (size_t)-1;
    text->size = (size_t)(out - text->data);
    iconv_close(converter);
    return converted;
}

/* Some tools add one to a file that has one. */
static size_t size_of_bom(struct bytes text)
{
    struct reader rest = reader_of(text);
    while (bytes_start_with(rest.rest, BOM))
        read_fixed(&rest, strlen(BOM));
    return text.size - rest.rest.size;
}

/* Drops any BOM too. Returns the number of the last line. */
static unsigned unify_line_ends(struct buffer *text)
{
    unsigned line = 1;
    size_t kept = 0;
    for (size_t at = size_of_bom(buffer_bytes(text)); at < text->size; at++) {
        char character = text->data[at];
        if (character == '\r' && at + 1 < text->size && text->data[at + 1] == '\n')
            continue;
        text->data[kept++] = (char)(character == '\r' ? '\n' : character);
        line += character == '\r' || character == '\n';
    }
    text->size = kept;
    return line;
}

bool xml_decode(const char *file, struct bytes content, struct buffer *text,
                struct mistakes *mistakes)
{
    char declared[ENCODING_NAME_SIZE];
    const char *encoding = choose_encoding(content, declared);
    bool decoded = convert(content, encoding, "UTF-8", text);
    size_t before_nul = strlen(buffer_string(text));
    decoded = decoded && before_nul == text->size;
    text->size = before_nul;
    unsigned line = unify_line_ends(text);
    if (!decoded)
        mistake_at(mistakes, (struct place){file, .line = line},
                   "this cannot be read as %s text; save the file as UTF-8", encoding);
    return decoded;
}

/* Writing */

static bool reads_as_utf8_does(struct bytes content, const char *encoding)
{
    struct buffer text = {0};
    bool is_same =
        convert(content, encoding, "UTF-8", &text) && bytes_equal(buffer_bytes(&text), content);
    buffer_release(&text);
    return is_same;
}

/* ASCII does not show an encoding, so there the declaration decides what new characters become. */
static const char *choose_encoding_to_write(struct bytes model, char declared[ENCODING_NAME_SIZE])
{
    find_declared_encoding(model, declared);
    const char *legacy = choose_legacy_encoding(declared);
    bool is_declared = declared[0] && strncasecmp(declared, "UTF", 3) != 0;
    return is_declared && reads_as_utf8_does(model, legacy) ? legacy
                                                            : choose_encoding(model, declared);
}

/* Takes the next byte or line end of `old`, if that is what `byte` stands for. */
static bool take_first(struct bytes *old, char byte)
{
    size_t size = bytes_start_with(*old, "\r\n") ? 2 : 1;
    if (!old->size || (old->data[0] == '\r' ? '\n' : old->data[0]) != byte)
        return false;
    *old = (struct bytes){old->data + size, old->size - size};
    return true;
}

static bool take_last(struct bytes *old, char byte)
{
    const char *end = old->data + old->size;
    if (!old->size || (end[-1] == '\r' ? '\n' : end[-1]) != byte)
        return false;
    old->size -= old->size > 1 && end[-2] == '\r' && end[-1] == '\n' ? 2 : 1;
    return true;
}

/* What comes before the first change and after the last is copied from `old`, even if its line ends
 * are mixed. Between those, lines end as its first does. */
static void restore_line_ends(struct bytes text, const char *old, struct buffer *out)
{
    const char *first_end = old + strcspn(old, "\r\n");
    const char *line_end = *first_end != '\r' ? "\n" : first_end[1] == '\n' ? "\r\n" : "\r";
    struct bytes changed = bytes_of(old + size_of_bom(bytes_of(old)));
    size_t start = 0, end = text.size;
    while (start < end && take_first(&changed, text.data[start]))
        start++;
    while (start < end && take_last(&changed, text.data[end - 1]))
        end--;

    buffer_append(out, (struct bytes){old, (size_t)(changed.data - old)});
    for (size_t at = start; at < end; at++)
        buffer_append(out, text.data[at] == '\n' ? bytes_of(line_end)
                                                 : (struct bytes){text.data + at, 1});

    /* A lone CR and an LF that have come together would be one line end. */
    const char *rest = changed.data + changed.size;
    if (out->size && out->data[out->size - 1] == '\r' && *rest == '\n')
        buffer_append_byte(out, '\r');
    buffer_append(out, bytes_of(rest));
}

/* The line from which `content` does not read as `text`, or 0 if it all does. */
static unsigned find_misreading(struct bytes content, struct bytes text)
{
    char declared[ENCODING_NAME_SIZE];
    struct buffer read = {0};
    convert(content, choose_encoding(content, declared), "UTF-8", &read);
    unify_line_ends(&read);
    unsigned line = 1;
    size_t at = 0;
    for (; at < text.size && at < read.size && text.data[at] == read.data[at]; at++)
        line += text.data[at] == '\n';
    bool is_same = at == text.size && at == read.size;
    buffer_release(&read);
    return is_same ? 0 : line;
}

bool xml_encode(const char *file, struct bytes text, struct bytes model, struct buffer *content,
                struct mistakes *mistakes)
{
    char declared[ENCODING_NAME_SIZE];
    const char *encoding = choose_encoding_to_write(model, declared);
    struct buffer old = {0}, unified = {0}, restored = {0};
    convert(model, encoding, "UTF-8", &old);
    buffer_append(&unified, text);
    unify_line_ends(&unified);
    restore_line_ends(buffer_bytes(&unified), buffer_string(&old), &restored);
    convert(buffer_bytes(&restored), "UTF-8", encoding, content);

    unsigned line = find_misreading(buffer_bytes(content), buffer_bytes(&unified));
    if (line)
        mistake_at(mistakes, (struct place){file, .line = line},
                   "this cannot be written in the file's encoding, %s; give the character by its "
                   "number, as in &#937;, or convert the file to UTF-8",
                   encoding);
    buffer_release(&old);
    buffer_release(&unified);
    buffer_release(&restored);
    return line == 0;
}
