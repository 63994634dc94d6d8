/* Each skip_ and scan_ function takes the position of its first byte, and returns the position
 * after its last, or NULL if the text is wrong there. None reads at or past `end`. */
#include "base/json/scan.h"

#include "base/memory.h"
#include "base/text.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

/* Strings */

static const char short_escapes[128] = {['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
                                        ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t'};

static int hex_value(char digit)
{
    if (digit >= '0' && digit <= '9')
        return digit - '0';
    int lower = digit | 0x20;
    return lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1;
}

/* The value of a \uXXXX, or -1. */
static int32_t read_code_unit(const char *at, const char *end)
{
    if (end - at < 6 || at[0] != '\\' || at[1] != 'u')
        return -1;
    int32_t unit = 0;
    for (size_t i = 2; i < 6; i++) {
        int digit = hex_value(at[i]);
        if (digit < 0)
            return -1;
        unit = unit << 4 | digit;
    }
    return unit;
}

static const char *scan_escape(const char *at, const char *end, int32_t *code)
{
    if (end - at >= 2 && (uint8_t)at[1] < 128 && short_escapes[(uint8_t)at[1]]) {
        *code = (uint8_t)short_escapes[(uint8_t)at[1]];
        return at + 2;
    }
    *code = read_code_unit(at, end);
    if (*code < 0xd800 || *code > 0xdfff)
        return *code < 0 ? NULL : at + 6;

    int32_t low = read_code_unit(at + 6, end);
    if (*code > 0xdbff || low < 0xdc00 || low > 0xdfff)
        return NULL;
    *code = 0x10000 + ((*code - 0xd800) << 10) + (low - 0xdc00);
    return at + 12;
}

/* Decodes the escape or the plain byte at `*at`, which is valid, into at most four bytes. */
static size_t decode_next(const char **at, const char *end, char *out)
{
    static const uint8_t leads[] = {0, 0, 0xc0, 0xe0, 0xf0};
    if (**at != '\\') {
        *out = *(*at)++;
        return 1;
    }
    int32_t code;
    *at = scan_escape(*at, end, &code);
    size_t size = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    for (size_t i = size - 1; i > 0; i--, code >>= 6)
        out[i] = (char)(0x80 | (code & 0x3f));
    out[0] = (char)(leads[size] | code);
    return size;
}

size_t json_unescape(struct bytes escaped, char *out)
{
    size_t size = 0;
    for (const char *at = escaped.data, *end = at + escaped.size; at && at < end;)
        size += decode_next(&at, end, out + size);
    return size;
}

static bool unescapes_to(struct bytes escaped, struct bytes plain)
{
    struct reader expected = reader_of(plain);
    for (const char *at = escaped.data, *end = at + escaped.size; at && at < end;) {
        char character[4];
        size_t size = decode_next(&at, end, character);
        if (!bytes_equal(read_fixed(&expected, size), (struct bytes){character, size}))
            return false;
    }
    return expected.rest.size == 0;
}

/* Stops at a quote, a backslash, a control character or a byte that is not ASCII. */
static inline const char *skip_plain(const char *at, const char *end)
{
#ifdef __SSE2__
    for (; end - at >= 16; at += 16) {
        __m128i block = _mm_loadu_si128((const __m128i *)at);
        __m128i marks = _mm_or_si128(_mm_cmpeq_epi8(block, _mm_set1_epi8('"')),
                                     _mm_cmpeq_epi8(block, _mm_set1_epi8('\\')));
        /* The comparison is signed, so it also finds the bytes from 0x80 up. */
        int stops =
            _mm_movemask_epi8(_mm_or_si128(marks, _mm_cmplt_epi8(block, _mm_set1_epi8(' '))));
        if (stops)
            return at + __builtin_ctz((unsigned)stops);
    }
#endif
    while (at < end && (int8_t)*at >= ' ' && *at != '"' && *at != '\\')
        at++;
    return at;
}

static const char *skip_rest_of_string(const char *at, const char *end, bool *has_escapes)
{
    while (at < end && *at != '"') {
        if (*at == '\\') {
            int32_t code;
            *has_escapes = true;
            at = scan_escape(at, end, &code);
        } else {
            size_t size = utf8_character_size((struct bytes){at, (size_t)(end - at)});
            at = size > 1 ? at + size : NULL;
        }
        if (!at)
            return NULL;
        at = skip_plain(at, end);
    }
    return at < end ? at + 1 : NULL;
}

static inline const char *skip_string(const char *at, const char *end, bool *has_escapes)
{
    *has_escapes = false;
    at = skip_plain(at + 1, end);
    return at < end && *at == '"' ? at + 1 : skip_rest_of_string(at, end, has_escapes);
}

/* Other values */

static inline const char *skip_digits(const char *at, const char *end)
{
    const char *first = at;
    while (at < end && (uint8_t)(*at - '0') < 10)
        at++;
    return at > first ? at : NULL;
}

static inline const char *skip_number(const char *at, const char *end)
{
    at += *at == '-';
    at = at < end && *at == '0' ? at + 1 : skip_digits(at, end);
    if (at && at < end && *at == '.')
        at = skip_digits(at + 1, end);
    if (at && at < end && (*at | 0x20) == 'e') {
        at++;
        at = skip_digits(at + (at < end && (*at == '+' || *at == '-')), end);
    }
    return at;
}

static inline const char *skip_word(const char *at, const char *end, const char *word)
{
    return bytes_start_with((struct bytes){at, (size_t)(end - at)}, word) ? at + strlen(word)
                                                                          : NULL;
}

/* Moves `*at` past any space, and returns the byte there, or 0 at the end. */
static inline char peek(const char **at, const char *end)
{
    for (; *at < end; ++*at) {
        char byte = **at;
        if (__builtin_expect(byte > ' ', true) ||
            (byte != ' ' && byte != '\n' && byte != '\r' && byte != '\t'))
            return byte;
    }
    return 0;
}

/* Structure */

struct scanner {
    const char *start, *end;
    struct json_index *index; /* NULL when only checking. */
    struct json_node unkept;
};

static void grow(struct json_index *index)
{
    index->capacity = index->capacity ? 2 * index->capacity : 64;
    index->nodes = memory_resize(index->nodes, index->capacity * sizeof *index->nodes);
}

static inline struct json_node *add_node(struct scanner *scanner)
{
    struct json_index *index = scanner->index;
    if (!index)
        return &scanner->unkept;
    if (index->count == index->capacity)
        grow(index);
    return &index->nodes[index->count++];
}

static const char *scan_container(struct scanner *scanner, const char *at, unsigned depth);

/* Fills in `node`, which is the newest. */
__attribute__((always_inline)) static inline const char *
scan_value(struct scanner *scanner, const char *at, struct json_node *node, unsigned depth)
{
    const char *end = scanner->end, *after;
    char first = peek(&at, end);
    node->start = (uint32_t)(at - scanner->start);
    node->extent = 1;
    if (first == '"')
        after = skip_string(at, end, &node->has_escapes);
    else if (first <= '9')
        after = first ? skip_number(at, end) : NULL;
    else if (first == '{' || first == '[')
        return depth < JSON_MAX_DEPTH ? scan_container(scanner, at, depth + 1) : NULL;
    else
        after = first == 't'   ? skip_word(at, end, "true")
                : first == 'f' ? skip_word(at, end, "false")
                               : skip_word(at, end, "null");
    if (after)
        node->size = (uint32_t)(after - at);
    return after;
}

/* A member's name, and the colon after it. */
static inline const char *scan_name(const struct scanner *scanner, const char *at,
                                    struct json_node *node)
{
    const char *end = scanner->end;
    const char *after =
        peek(&at, end) == '"' ? skip_string(at, end, &node->name_has_escapes) : NULL;
    if (!after)
        return NULL;
    node->name_start = (uint32_t)(at + 1 - scanner->start);
    node->name_size = (uint32_t)(after - at - 2);
    return peek(&after, end) == ':' ? after + 1 : NULL;
}

static const char *scan_container(struct scanner *scanner, const char *at, unsigned depth)
{
    const char *start = at++, *end = scanner->end;
    char closer = *start == '{' ? '}' : ']';
    struct json_index *index = scanner->index;
    size_t own = index ? index->count - 1 : 0; /* Not a pointer, since the nodes may move. */

    char next = peek(&at, end);
    while (next != closer) {
        struct json_node *node = add_node(scanner);
        if (closer == '}' && !(at = scan_name(scanner, at, node)))
            return NULL;
        if (!(at = scan_value(scanner, at, node, depth)))
            return NULL;
        next = peek(&at, end);
        if (next == ',')
            at++;
        else if (next != closer)
            return NULL;
    }
    if (index) {
        index->nodes[own].size = (uint32_t)(at + 1 - start);
        index->nodes[own].extent = (uint32_t)(index->count - own);
    }
    return at + 1;
}

static bool scan_document(struct json_index *index, struct bytes text)
{
    if (text.size == 0 || text.size > UINT32_MAX)
        return false;
    struct scanner scanner = {.start = text.data, .end = text.data + text.size, .index = index};
    const char *at = scan_value(&scanner, text.data, add_node(&scanner), 0);
    return at && !peek(&at, scanner.end) && at == scanner.end;
}

bool json_is_valid(struct bytes text)
{
    return scan_document(NULL, text);
}

bool json_is_number(struct bytes text)
{
    return text.size && skip_number(text.data, text.data + text.size) == text.data + text.size;
}

void json_index_release(struct json_index *index)
{
    free(index->nodes);
    *index = (struct json_index){0};
}

const struct json_node *json_scan(struct json_index *index, struct bytes text)
{
    /* One huge text should not hold on to its memory for good. */
    if (index->capacity > 64 * KIB && index->capacity > 16 * text.size)
        json_index_release(index);
    index->text = text;
    index->count = 0;
    return scan_document(index, text) ? index->nodes : NULL;
}

const struct json_node *json_member(const struct json_index *index, const struct json_node *object,
                                    struct bytes name)
{
    if (index->text.data[object->start] != '{')
        return NULL;
    const struct json_node *found = NULL, *end = object + object->extent;
    for (const struct json_node *node = object + 1; node < end; node += node->extent) {
        struct bytes own = {index->text.data + node->name_start, node->name_size};
        if (node->name_has_escapes ? unescapes_to(own, name) : bytes_equal(own, name))
            found = node;
    }
    return found;
}

const struct json_node *json_element(const struct json_index *index, const struct json_node *array,
                                     int64_t position)
{
    if (index->text.data[array->start] != '[')
        return NULL;
    const struct json_node *end = array + array->extent;
    if (position < 0) {
        for (const struct json_node *node = array + 1; node < end; node += node->extent)
            position++;
    }
    for (const struct json_node *node = array + 1; node < end && position >= 0;
         node += node->extent) {
        if (position-- == 0)
            return node;
    }
    return NULL;
}
