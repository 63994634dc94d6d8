#include "cli/command.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>

/* "-", "-5", "-.5" and "-10m" are values. */
static bool looks_like_option(const char *word)
{
    return word[0] == '-' && (word[1] == '-' || isalpha((uint8_t)word[1]));
}

static const struct command_option *find_option(const struct command *command, struct bytes typed)
{
    for (const struct command_option *option = command->options; option && option->name; option++) {
        if (typed.data[1] == '-'
                ? bytes_are((struct bytes){typed.data + 2, typed.size - 2}, option->name)
                : typed.size == 2 && typed.data[1] == option->letter)
            return option;
    }
    return NULL;
}

static rn_status refuse_option(const struct command *command, struct bytes typed,
                               struct error *error)
{
    size_t dashes = typed.data[1] == '-' ? 2 : 1;
    struct suggestion suggestion = {.typed = {typed.data + dashes, typed.size - dashes}};
    for (const struct command_option *option = command->options; option && option->name; option++)
        suggestion_offer(&suggestion, option->name);
    suggestion_offer(&suggestion, "help");
    if (suggestion.best)
        return FAIL(error, RN_INVALID, "%s has no option %.*s; did you mean --%s?", command->name,
                    BYTES_ARGS(typed), suggestion.best);
    return FAIL(error, RN_INVALID, "%s has no option %.*s; see runnel %s --help", command->name,
                BYTES_ARGS(typed), command->name);
}

/* Takes the option at `*words`, and moves on to its value if that is a word of its own. */
static rn_status take_option(struct arguments *arguments, const char *const **words,
                             struct error *error)
{
    const char *word = **words;
    struct bytes typed = {word, strcspn(word, "=")};
    const char *value = word[typed.size] ? word + typed.size + 1 : NULL;

    const struct command_option *option = find_option(arguments->command, typed);
    if (!option)
        return refuse_option(arguments->command, typed, error);
    if (!option->value && value)
        return FAIL(error, RN_INVALID, "--%s takes no value", option->name);
    if (option->value && !value) {
        value = *++*words;
        if (!value || bytes_start_with(bytes_of(value), "--"))
            return FAIL(error, RN_INVALID, "--%s needs a value: --%s %s", option->name,
                        option->name, option->value);
    }
    if (option->value && !option->repeats && argument_given(arguments, option->name))
        return FAIL(error, RN_INVALID, "--%s is given twice; keep one", option->name);
    arguments->given[arguments->count++] = (struct argument){option, value ? value : ""};
    return RN_OK;
}

static rn_status check_operands(const struct arguments *arguments, struct error *error)
{
    const struct command *command = arguments->command;
    const char *extra = argument_operand(arguments, command->most_operands);
    if (extra && !command->operands)
        return FAIL(error, RN_INVALID, "%s takes only options, not \"%s\"; see runnel %s --help",
                    command->name, extra, command->name);
    if (extra)
        return FAIL(error, RN_INVALID,
                    "%s takes %s, so \"%s\" is one too many; put quotes around text with spaces",
                    command->name, command->operands, extra);
    if (command->least_operands && !argument_operand(arguments, command->least_operands - 1))
        return FAIL(error, RN_INVALID, "%s needs %s, as in: %.*s", command->name, command->operands,
                    (int)strcspn(command->example, "\n"), command->example);
    return RN_OK;
}

rn_status arguments_parse(struct arguments *arguments, const struct command *command,
                          const char *const *words, struct error *error)
{
    size_t count = 0;
    while (words[count])
        count++;
    *arguments = (struct arguments){
        .command = command,
        .given = memory_zeroed((count + 1) * sizeof *arguments->given),
    };

    for (bool options_ended = false; *words; words++) {
        if (options_ended || !looks_like_option(*words)) {
            arguments->given[arguments->count++] = (struct argument){.text = *words};
        } else if (strcmp(*words, "--") == 0) {
            options_ended = true;
        } else if (strcmp(*words, "--help") == 0 || strcmp(*words, "-h") == 0) {
            arguments->wants_help = true;
            return RN_OK;
        } else if (take_option(arguments, &words, error) != RN_OK) {
            return RN_INVALID;
        }
    }
    return check_operands(arguments, error);
}

void arguments_release(struct arguments *arguments)
{
    free(arguments->given);
    *arguments = (struct arguments){0};
}

const char *argument_operand(const struct arguments *arguments, size_t index)
{
    for (size_t i = 0; i < arguments->count; i++) {
        if (!arguments->given[i].option && index-- == 0)
            return arguments->given[i].text;
    }
    return NULL;
}

const char *argument_repeated(const struct arguments *arguments, const char *name, size_t index)
{
    for (size_t i = 0; i < arguments->count; i++) {
        const struct command_option *option = arguments->given[i].option;
        if (option && strcmp(option->name, name) == 0 && index-- == 0)
            return arguments->given[i].text;
    }
    return NULL;
}

const char *argument_text(const struct arguments *arguments, const char *name)
{
    return argument_repeated(arguments, name, 0);
}

bool argument_given(const struct arguments *arguments, const char *name)
{
    return argument_text(arguments, name) != NULL;
}

rn_status argument_blame(const char *name, rn_status status, struct error *error)
{
    if (status != RN_OK)
        error_prefix(error, "--%s: ", name);
    return status;
}

rn_status argument_count(const struct arguments *arguments, const char *name, uint64_t *count,
                         struct error *error)
{
    const char *text = argument_text(arguments, name);
    return text ? argument_blame(name, parse_count(bytes_of(text), count, error), error) : RN_OK;
}

rn_status argument_size(const struct arguments *arguments, const char *name, uint64_t *size,
                        struct error *error)
{
    const char *text = argument_text(arguments, name);
    return text ? argument_blame(name, parse_size(bytes_of(text), size, error), error) : RN_OK;
}

rn_status argument_duration(const struct arguments *arguments, const char *name, int64_t *duration,
                            struct error *error)
{
    const char *text = argument_text(arguments, name);
    if (!text)
        return RN_OK;
    return argument_blame(name, parse_duration(bytes_of(text), duration, error), error);
}

rn_status argument_zone(const struct arguments *arguments, struct zone **zone, struct error *error)
{
    const char *name = argument_text(arguments, "tz");
    if (!name)
        return zone_load_default(zone, error);
    return argument_blame("tz", zone_load(bytes_of(name), zone, error), error);
}

enum {
    HELP_COLUMN = 27
};

static void describe_option(const struct command_option *option, struct buffer *help)
{
    size_t start = help->size;
    buffer_printf(help, "  ");
    if (option->letter)
        buffer_printf(help, "-%c, ", option->letter);
    buffer_printf(help, "--%s %s", option->name, option->value ? option->value : "");
    int used = (int)(help->size - start);
    buffer_printf(help, "%*s %s\n", used < HELP_COLUMN ? HELP_COLUMN - used : 0, "", option->help);
}

void command_describe(const struct command *command, struct buffer *help)
{
    buffer_printf(help, "Usage: runnel %s", command->name);
    if (command->operands)
        buffer_printf(help, " %s", command->operands);
    buffer_printf(help, "%s\n\n%s\n", command->options ? " [OPTIONS]" : "", command->summary);

    if (command->options)
        buffer_printf(help, "\nOptions:\n");
    for (const struct command_option *option = command->options; option && option->name; option++)
        describe_option(option, help);

    buffer_printf(help, "\nExample:\n");
    for (const char *line = command->example; *line;) {
        size_t size = strcspn(line, "\n");
        buffer_printf(help, "  %.*s\n", (int)size, line);
        line += size + (line[size] == '\n');
    }
}

void command_log(const char *format, ...)
{
    struct buffer line = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&line, format, arguments);
    va_end(arguments);
    buffer_string(&line);
    text_make_loggable(line.data);
    fprintf(stderr, "%s\n", line.data);
    buffer_release(&line);
}
