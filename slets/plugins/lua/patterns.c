/* Lua's pattern matching ignores the hook, and can take exponential time. So each match is first
 * rehearsed here, by the same backtracking but with an eye on the clock. Mistakes in a pattern are
 * left for Lua to report. */
#include "slets/plugins/lua/machine.h"

#include <ctype.h>

enum {
    STEPS_BETWEEN_CHECKS = 4096,
    DEPTH_MAX = 200, /* As in Lua. */
};

struct rehearsal {
    lua_State *lua;
    const char *start, *end, *pattern_end;
    unsigned steps;
};

static void step(struct rehearsal *rehearsal)
{
    if (++rehearsal->steps % STEPS_BETWEEN_CHECKS == 0)
        limits_check_time(rehearsal->lua);
}

static bool is_in_class(uint8_t byte, uint8_t letter)
{
    static int (*const tests[UINT8_MAX + 1])(int) = {
        ['a'] = isalpha, ['c'] = iscntrl, ['d'] = isdigit, ['g'] = isgraph, ['l'] = islower,
        ['p'] = ispunct, ['s'] = isspace, ['u'] = isupper, ['w'] = isalnum, ['x'] = isxdigit,
    };
    int (*test)(int) = tests[tolower(letter)];
    return test ? !test(byte) == !!isupper(letter) : byte == letter;
}

/* The end of the part of a pattern that stands for one byte. */
static const char *part_end(const char *part, const char *end)
{
    const char *at = part + 1;
    if (*part == '[') {
        at += at < end && *at == '^';
        do
            at += at + 1 < end && *at == '%' ? 2 : at < end;
        while (at < end && *at != ']');
    }
    return at + (at < end && (*part == '[' || *part == '%'));
}

static bool fits(uint8_t byte, const char *part, const char *end)
{
    if (*part != '[')
        return *part == '%' ? is_in_class(byte, (uint8_t)part[1])
                            : *part == '.' || (uint8_t)*part == byte;
    bool is_negated = part[1] == '^', found = false;
    for (const char *at = part + 1 + is_negated; at < end - 1; at++) {
        if (*at == '%') {
            found |= is_in_class(byte, (uint8_t) * ++at);
        } else if (at[1] == '-' && at + 2 < end - 1) {
            found |= (uint8_t)at[0] <= byte && byte <= (uint8_t)at[2];
            at += 2;
        } else {
            found |= (uint8_t)*at == byte;
        }
    }
    return found != is_negated;
}

static const char *past_balanced(struct rehearsal *rehearsal, const char *at, const char *pair)
{
    if (at == rehearsal->end || *at != pair[0])
        return NULL;
    for (size_t open = 1; ++at < rehearsal->end; step(rehearsal)) {
        if (*at == pair[1] && --open == 0)
            return at + 1;
        open += *at == pair[0] && *at != pair[1];
    }
    return NULL;
}

static const char *match(struct rehearsal *rehearsal, const char *at, const char *part, int depth);

static const char *match_repeated(struct rehearsal *rehearsal, const char *at, const char *part,
                                  const char *sign, int depth)
{
    size_t least = *sign == '+', count = 0;
    const char *found;
    for (;; count++, step(rehearsal)) {
        if (*sign == '-' && (found = match(rehearsal, at + count, sign + 1, depth + 1)))
            return found;
        if (at + count == rehearsal->end || (*sign == '?' && count) ||
            !fits((uint8_t)at[count], part, sign))
            break;
    }
    for (count++; *sign != '-' && count-- > least;) {
        if ((found = match(rehearsal, at + count, sign + 1, depth + 1)))
            return found;
    }
    return NULL;
}

/* Where the match ends, or NULL. */
static const char *match(struct rehearsal *rehearsal, const char *at, const char *part, int depth)
{
    const char *end = rehearsal->pattern_end;
    if (depth > DEPTH_MAX)
        luaL_error(rehearsal->lua, "pattern too complex");
    for (const char *next; at && part < end; part = next) {
        step(rehearsal);
        next = part_end(part, end);
        if (*part == '(' || *part == ')')
            continue;
        if (*part == '$' && next == end) {
            at = at == rehearsal->end ? at : NULL;
        } else if (*part == '%' && isdigit((uint8_t)part[1])) {
            luaL_error(rehearsal->lua, "back-references are not available; compare the captures");
        } else if (*part == '%' && part[1] == 'b' && end - next >= 2) {
            at = past_balanced(rehearsal, at, next);
            next += 2;
        } else if (*part == '%' && part[1] == 'f' && *next == '[') {
            next = part_end(part += 2, end);
            bool was_in = fits(at > rehearsal->start ? (uint8_t)at[-1] : 0, part, next);
            at = !was_in && fits((uint8_t)*at, part, next) ? at : NULL;
        } else if (*next && strchr("*+-?", *next)) {
            return match_repeated(rehearsal, at, part, next, depth);
        } else {
            at = at < rehearsal->end && fits((uint8_t)*at, part, next) ? at + 1 : NULL;
        }
    }
    return at;
}

static const struct matcher {
    const char *name;
    bool has_start, has_plain, has_anchor, finds_all;
} matchers[] = {
    {"find", true, true, true, false},
    {"match", true, false, true, false},
    {"gmatch", true, false, false, true},
    {"gsub", false, false, true, true},
};

static void rehearse(lua_State *lua, const struct matcher *matcher)
{
    size_t size, pattern_size;
    const char *text = luaL_checklstring(lua, 1, &size);
    const char *pattern = luaL_checklstring(lua, 2, &pattern_size), *last = NULL;
    struct rehearsal rehearsal = {lua, text, text + size, pattern + pattern_size, 0};
    lua_Integer start = matcher->has_start ? luaL_optinteger(lua, 3, 1) : 1;
    start += start < 0 ? (lua_Integer)size + 1 : 0;
    bool is_anchored = matcher->has_anchor && *pattern == '^';

    for (size_t at = start > 0 ? (size_t)start - 1 : 0; at <= size;) {
        const char *found = match(&rehearsal, text + at, pattern + is_anchored, 0);
        if (is_anchored || (found && !matcher->finds_all))
            break;
        at = found && found != last ? (size_t)(found - text) : at + 1;
        last = found ? found : last;
    }
}

static int guarded(lua_State *lua)
{
    const struct matcher *matcher = &matchers[lua_tointeger(lua, lua_upvalueindex(2))];
    if (!matcher->has_plain || !lua_toboolean(lua, 4))
        rehearse(lua, matcher);
    return lua_tocfunction(lua, lua_upvalueindex(1))(lua);
}

void patterns_guard(lua_State *lua)
{
    for (size_t i = 0; i < sizeof matchers / sizeof *matchers; i++) {
        lua_getfield(lua, -1, matchers[i].name);
        lua_pushinteger(lua, (lua_Integer)i);
        lua_pushcclosure(lua, guarded, 2);
        lua_setfield(lua, -2, matchers[i].name);
    }
}
