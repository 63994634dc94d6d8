/* The sample is split with each separator in turn, and each row is reduced to a profile. The
 * separator is the one with which most rows agree on a width. The header is the first row that
 * names most of that width. */
#include "base/csv/layout.h"

#include "base/csv/numeral.h"
#include "base/csv/row.h"
#include "base/csv/words.h"
#include "base/memory.h"
#include "base/timestamp.h"

#include <ctype.h>

enum {
    SAMPLE_ROWS = 100,
    TITLE_MAX_ROWS = 30,
    UNITS_MAX_ROWS = 2,
    HABIT_LEAST_ROWS = 5, /* Fewer short rows than this are mistakes. */
};

enum kind {
    KIND_EMPTY,
    KIND_TEXT,
    KIND_NUMBER,
    KIND_DATE,
};

struct profile {
    size_t offset;
    size_t width, filled;
    size_t values, years; /* How many cells are numbers or dates, and how many of those years. */
    uint64_t kinds;       /* A hash of the kinds of its cells. */
    enum kind first, last;
    size_t words, units;
    bool follows_blank;
    bool is_prose; /* It holds a comma and a space. */
};

struct survey {
    char separator;
    struct profile rows[SAMPLE_ROWS];
    size_t count;
    size_t width, agreeing; /* The commonest width, and how many rows have it. */
    size_t filled;          /* The most cells that one of those rows fills. */
};

static enum kind kind_of(struct bytes text, struct buffer *scratch)
{
    if (text.size == 0)
        return KIND_EMPTY;
    scratch->size = 0;
    if (numeral_write(scratch, text, '.') || numeral_write(scratch, text, ','))
        return KIND_NUMBER;
    int64_t time;
    enum date_order order = DATE_ORDER_UNKNOWN;
    return timestamp_read(text, NULL, &order, &time) == TIMESTAMP_WRONG ? KIND_TEXT : KIND_DATE;
}

/* More like a name than like a unit, such as "s", "m/s" or "%". */
static bool is_word(struct bytes text)
{
    return text.size > 2 && isalpha((uint8_t)text.data[0]) && !memchr(text.data, '/', text.size);
}

static void describe_row(struct profile *profile, const struct csv_row *row, struct buffer *scratch)
{
    profile->width = row->count;
    profile->filled = row->filled;
    for (size_t i = 0; i < row->count; i++) {
        struct bytes text = row->cells[i].text;
        profile->last = kind_of(text, scratch);
        profile->first = i ? profile->first : profile->last;
        profile->kinds = profile->kinds * 31 + profile->last;
        profile->values += profile->last >= KIND_NUMBER;
        profile->words += is_word(text);
        profile->units += csv_is_unit(text);
        profile->years += profile->last == KIND_NUMBER && text.size == 4 &&
                          (bytes_start_with(text, "19") || bytes_start_with(text, "20")) &&
                          !memchr(text.data, '.', 4) && !memchr(text.data, ',', 4);
    }
}

/* A title may have more lines than a short table has rows, so it is left out of the count. */
static const struct profile *skip_plain_title(const struct survey *survey)
{
    size_t i = 0;
    while (i < survey->count && survey->rows[i].width == 1)
        i++;
    const struct profile *row = survey->rows + i;
    bool starts_table =
        i + 1 < survey->count && !row->values && row[1].values && row[1].width == row->width;
    return starts_table ? row : survey->rows;
}

static void find_width(struct survey *survey)
{
    const struct profile *first = skip_plain_title(survey), *end = survey->rows + survey->count;
    for (const struct profile *model = first; model < end; model++) {
        size_t width = model->width, agreeing = 0, filled = 0;
        for (const struct profile *row = first; row < end; row++) {
            agreeing += row->width == width;
            filled = row->width == width && row->filled > filled ? row->filled : filled;
        }
        if (agreeing > survey->agreeing ||
            (agreeing == survey->agreeing && width > survey->width)) {
            survey->width = width;
            survey->agreeing = agreeing;
            survey->filled = filled;
        }
    }
}

static void take_survey(struct survey *survey, struct bytes sample, size_t offset, char separator,
                        bool is_all)
{
    *survey = (struct survey){.separator = separator};
    struct csv_row row = {0};
    struct buffer scratch = {0};
    for (bool blank = false; offset < sample.size && survey->count < SAMPLE_ROWS;
         offset += row.size) {
        struct bytes rest = {sample.data + offset, sample.size - offset};
        enum csv_outcome outcome = csv_row_split(&row, rest, separator, is_all);
        if (outcome == CSV_INCOMPLETE)
            break;
        if (outcome == CSV_ROW && row.filled && rest.data[0] == '#' && row.count == 1 &&
            separator != NO_SEPARATOR)
            continue; /* A comment, of which there may be more than rows. */
        /* One that is too wide still shows its separator, and is refused when it is read. */
        if ((outcome == CSV_ROW || outcome == CSV_TOO_WIDE) && row.filled) {
            struct profile *profile = &survey->rows[survey->count++];
            *profile = (struct profile){.offset = offset, .follows_blank = blank};
            profile->is_prose = memmem(rest.data, row.size, ", ", 2) != NULL;
            describe_row(profile, &row, &scratch);
        }
        blank = row.filled == 0;
    }
    csv_row_release(&row);
    buffer_release(&scratch);
    find_width(survey);
}

static bool has_values_from(const struct survey *survey, size_t index)
{
    while (index < survey->count && !survey->rows[index].values)
        index++;
    return index < survey->count;
}

/* Whether it is a header that is one name short, rather than a title or a row before empty cells.
 */
static bool is_short_header(const struct survey *survey, size_t index)
{
    const struct profile *row = &survey->rows[index];
    if (index + 1 == survey->count || row->filled != row->width || row->width + 1 != survey->width)
        return false;
    bool last_is_used = false;
    for (const struct profile *later = row + 1; later < survey->rows + survey->count; later++) {
        if (later->width == row->width)
            return false;
        last_is_used |= later->last != KIND_EMPTY;
    }
    if (row[1].values)
        return last_is_used;
    return last_is_used && row->width > 1 && !row[1].follows_blank &&
           !has_values_from(survey, index + 1);
}

/* Lines such as "Exported,2026-01-31" are as wide as a narrow table. A blank row ends them. */
static size_t skip_details(const struct survey *survey)
{
    for (size_t i = 0; i + 1 < survey->count && i <= TITLE_MAX_ROWS; i++) {
        const struct profile *row = &survey->rows[i];
        if (i && row->follows_blank && !row->values && row->filled == survey->filled &&
            row[1].values)
            return i;
        if (row->filled > 2 || row->first != KIND_TEXT)
            break;
    }
    return 0;
}

static bool holds_units(const struct profile *row)
{
    return !row->values && 2 * row->units > row->filled;
}

static bool has_width_after(const struct survey *survey, size_t index)
{
    for (size_t i = index + 1; i < survey->count; i++) {
        if (survey->rows[i].width == survey->rows[index].width)
            return true;
    }
    return false;
}

/* A logger's line about itself may have more cells than its table. */
static bool is_wide_title(const struct survey *survey, size_t index)
{
    const struct profile *row = &survey->rows[index], *next = row + 1;
    return index + 2 < survey->count && row->width > survey->width && !next->values &&
           next->filled == survey->width && !holds_units(next) && !has_width_after(survey, index) &&
           has_values_from(survey, index + 2);
}

/* Whether the next row makes the better header, as it does under a row of group names, or under a
 * title with a comma in it. */
static bool is_outdone(const struct survey *survey, size_t index, size_t named)
{
    const struct profile *row = &survey->rows[index], *next = row + 1;
    if (index + 2 >= survey->count || next->values || !has_values_from(survey, index + 2))
        return false;
    if (holds_units(next) && !holds_units(row) && row->filled >= next->filled)
        return false;
    if (next->filled != named)
        return next->filled > named;
    return named > 1 && next->words == named &&
           (next[1].values == named || (row->is_prose && !next->is_prose));
}

static size_t find_header(const struct survey *survey)
{
    for (size_t i = skip_details(survey); i < survey->count && i <= TITLE_MAX_ROWS; i++) {
        const struct profile *row = &survey->rows[i];
        if (is_wide_title(survey, i))
            continue;
        size_t named = row->filled + (row->first == KIND_EMPTY); /* Row names need no name. */
        bool next_is_data = i + 1 < survey->count && row[1].values && !row->values &&
                            row->filled > 1 && !row[1].follows_blank && row[1].filled > 2;
        if (is_short_header(survey, i) || next_is_data ||
            (2 * named > survey->filled && !is_outdone(survey, i, named)))
            return i;
    }
    return 0;
}

/* In a single column of numbers such as 21,5, the comma separates nothing. */
static bool is_column_of_numbers(const struct survey *whole_lines)
{
    for (size_t i = 1; i < whole_lines->count; i++) {
        if (whole_lines->rows[i].first != KIND_NUMBER)
            return false;
    }
    return whole_lines->count > 1;
}

/* Of equals the first wins, because commas also occur inside numbers and prose. */
static void choose_separator(struct survey *best, struct bytes sample, bool is_all)
{
    take_survey(best, sample, 0, NO_SEPARATOR, is_all);
    bool only_numbers = is_column_of_numbers(best);
    size_t best_score = 0;
    for (const char *separator = "\t;,|"; *separator; separator++) {
        struct survey survey;
        take_survey(&survey, sample, 0, *separator, is_all);
        if (survey.count == 0 || (only_numbers && survey.rows[0].width == 1))
            continue;
        size_t score = survey.width > 1 ? 2 * survey.agreeing : 0;
        score += survey.rows[find_header(&survey)].width > 1;
        if (score > best_score) {
            *best = survey;
            best_score = score;
        }
    }
}

/* As R's write.table has it: every name is in quotes, and only a space is between. A lone name
 * stands over row names in quotes. Neither is a row by any other separator. */
static bool is_spaced(struct bytes sample, bool is_all)
{
    struct csv_row row = {0};
    bool spaced = csv_row_split(&row, sample, ' ', is_all) == CSV_ROW && row.filled;
    for (size_t i = 0; spaced && i < row.count; i++)
        spaced = row.cells[i].text.data > sample.data && row.cells[i].text.data[-1] == '"';
    if (spaced && row.count == 1) {
        struct bytes rest = {sample.data + row.size, sample.size - row.size};
        spaced = bytes_start_with(rest, "\"") &&
                 csv_row_split(&row, rest, ' ', is_all) == CSV_ROW && row.filled == 2;
    }
    csv_row_release(&row);
    return spaced;
}

bool csv_layout_detect(struct bytes sample, bool is_all, struct csv_layout *layout)
{
    struct survey survey;
    if (bytes_start_with(sample, "sep=") && csv_line_size(sample) == sizeof "sep=;") {
        /* Excel's way of saying it. */
        take_survey(&survey, sample, sizeof "sep=;", sample.data[4], is_all);
    } else if (is_spaced(sample, is_all)) {
        take_survey(&survey, sample, 0, ' ', is_all);
    } else {
        choose_separator(&survey, sample, is_all);
    }
    if (survey.count == 0)
        return false;

    size_t index = find_header(&survey);
    const struct profile *header = &survey.rows[index];
    size_t first = index + 1;
    while (first < survey.count && first <= index + UNITS_MAX_ROWS &&
           holds_units(&survey.rows[first]))
        first++;
    bool has_rows = first < survey.count;
    bool has_units = has_rows && survey.rows[first].values;
    bool ends_early = survey.width < header->width && survey.agreeing >= HABIT_LEAST_ROWS &&
                      survey.width > 1 && has_width_after(&survey, index);
    bool like_data =
        header->values == header->filled || (has_rows && header->kinds == header[1].kinds);
    *layout = (struct csv_layout){
        .separator = survey.separator,
        .header_offset = header->offset,
        .has_title = index > 0,
        .unit_rows = has_units ? first - index - 1 : 0,
        .usual_width = ends_early ? survey.width : 0,
        .has_rows = has_rows,
        .has_values = has_values_from(&survey, index + 1),
        .has_row_names = is_short_header(&survey, index),
        .lacks_header = like_data && header->values > header->years,
    };
    return true;
}
