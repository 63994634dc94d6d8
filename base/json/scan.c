/* Each skip_ and scan_ function takes the position of its first byte, and returns the position
 * after its last, or NULL if the text is wrong there. None reads at or past `end`. */
#include "base/json/scan.h"

#include "base/memory.h"
#include "base/text.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

enum {
    WINDOW_SIZE = 64
};

struct scanner {
    const char *start, *end;
    const char *window;
    uint64_t stops;           /* Where the window's bytes interrupt a string. */
    struct json_index *index; /* NULL when only checking. */
    struct json_node unkept;
};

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

__attribute__((cold)) static bool unescapes_to(struct bytes escaped, struct bytes plain)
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

/* A bit for each of WINDOW_SIZE bytes: set for a quote, a backslash, a control character or a byte
 * that is not ASCII. The comparison with a space is signed, and so finds both of the last two. */
static inline uint64_t find_stops(const char *window)
{
    uint64_t stops = 0;
#ifdef __SSE2__
#pragma GCC unroll 4
    for (unsigned i = 0; i < WINDOW_SIZE; i += 16) {
        __m128i block = _mm_loadu_si128((const __m128i *)(window + i));
        __m128i marks = _mm_or_si128(_mm_cmpeq_epi8(block, _mm_set1_epi8('"')),
                                     _mm_cmpeq_epi8(block, _mm_set1_epi8('\\')));
        marks = _mm_or_si128(marks, _mm_cmplt_epi8(block, _mm_set1_epi8(' ')));
        stops |= (uint64_t)(unsigned)_mm_movemask_epi8(marks) << i;
    }
#else
    for (unsigned i = 0; i < WINDOW_SIZE; i++)
        stops |= (uint64_t)((int8_t)window[i] < ' ' || window[i] == '"' || window[i] == '\\') << i;
#endif
    return stops;
}

/* The end of the text counts as a stop. */
static void move_window(struct scanner *scanner, const char *at)
{
    size_t left = (size_t)(scanner->end - at);
    scanner->window = at;
    if (left >= WINDOW_SIZE) {
        scanner->stops = find_stops(at);
    } else if (left && scanner->end - scanner->start >= WINDOW_SIZE) {
        scanner->stops =
            find_stops(scanner->end - WINDOW_SIZE) >> (WINDOW_SIZE - left) | UINT64_C(1) << left;
    } else {
        char padded[WINDOW_SIZE] = {0};
        scanner->stops = find_stops(memcpy(padded, at, left));
    }
}

/* Goes to the next stop. Strings are mostly short, so one window serves several. */
static inline const char *skip_plain(struct scanner *scanner, const char *at)
{
    for (;; move_window(scanner, at)) {
        size_t offset = (size_t)(at - scanner->window);
        if (offset >= WINDOW_SIZE)
            continue;
        uint64_t stops = scanner->stops >> offset;
        if (stops)
            return at + (unsigned)__builtin_ctzll(stops);
        at = scanner->window + WINDOW_SIZE;
    }
}

static const char *skip_rest_of_string(struct scanner *scanner, const char *at, bool *has_escapes)
{
    const char *end = scanner->end;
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
        at = skip_plain(scanner, at);
    }
    return at < end ? at + 1 : NULL;
}

static inline const char *skip_string(struct scanner *scanner, const char *at, bool *has_escapes)
{
    *has_escapes = false;
    at = skip_plain(scanner, at + 1);
    return at < scanner->end && *at == '"' ? at + 1 : skip_rest_of_string(scanner, at, has_escapes);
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

__attribute__((cold)) void json_index_grow(struct json_index *index)
{
    index->capacity = index->capacity ? 2 * index->capacity : 64;
    index->nodes = memory_resize(index->nodes, index->capacity * sizeof *index->nodes);
}

static inline struct json_node *add_node(struct scanner *scanner)
{
    return scanner->index ? json_add_node(scanner->index) : &scanner->unkept;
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
        after = skip_string(scanner, at, &node->has_escapes);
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
static inline const char *scan_name(struct scanner *scanner, const char *at, struct json_node *node)
{
    const char *end = scanner->end;
    const char *after =
        peek(&at, end) == '"' ? skip_string(scanner, at, &node->name_has_escapes) : NULL;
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
    bool has_escapes = false;

    char next = peek(&at, end);
    while (next != closer) {
        struct json_node *node = add_node(scanner);
        if (closer == '}') {
            if (!(at = scan_name(scanner, at, node)))
                return NULL;
            has_escapes |= node->name_has_escapes;
        }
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
        index->nodes[own].has_escapes = has_escapes;
        index->nodes[own].extent = (uint32_t)(index->count - own);
    }
    return at + 1;
}

static bool scan_document(struct json_index *index, struct bytes text)
{
    if (text.size == 0 || text.size > UINT32_MAX)
        return false;
    struct scanner scanner = {.start = text.data, .end = text.data + text.size, .index = index};
    move_window(&scanner, text.data);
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
    index->nodes = NULL;
    index->count = index->capacity = 0;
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

__attribute__((cold)) static const struct json_node *
find_escaped_member(const char *text, const struct json_node *object, struct bytes name)
{
    const struct json_node *found = NULL, *end = object + object->extent;
    for (const struct json_node *node = object + 1; node < end; node += node->extent) {
        if (unescapes_to((struct bytes){text + node->name_start, node->name_size}, name))
            found = node;
    }
    return found;
}

const struct json_node *json_member(const struct json_index *index, const struct json_node *object,
                                    struct bytes name)
{
    const char *text = index->text.data;
    if (text[object->start] != '{')
        return NULL;
    if (object->has_escapes)
        return find_escaped_member(text, object, name);
    const struct json_node *found = NULL, *end = object + object->extent;
    for (const struct json_node *node = object + 1; node < end; node++) {
        if (short_bytes_equal((struct bytes){text + node->name_start, node->name_size}, name))
            found = node;
        /* As a branch, this lets the processor run ahead without waiting for each extent. */
        if (__builtin_expect(node->extent > 1, false))
            node += node->extent - 1;
    }
    return found;
}

const struct json_node *json_field(const struct json_index *index, const struct json_node *object,
                                   struct bytes name)
{
    while (object) {
        const struct json_node *found = json_member(index, object, name);
        const char *dot = found || !name.size ? NULL : memchr(name.data, '.', name.size);
        if (!dot)
            return found;
        size_t first = (size_t)(dot - name.data);
        object = json_member(index, object, (struct bytes){name.data, first});
        name = (struct bytes){dot + 1, name.size - first - 1};
    }
    return NULL;
}

const struct json_node *json_find_field(struct json_index *index, struct bytes text,
                                        const char *name)
{
    return json_field(index, json_scan(index, text), bytes_of(name));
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
