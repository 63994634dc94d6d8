#include "slets/alpha/machine.h"

#include "base/json/number.h"
#include "base/json/write.h"
#include "base/map.h"
#include "base/pool.h"

#include <glob.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* The start of a file, without its last line end. "" if it cannot be read. */
static const char *read_text(struct pool *pool, const char *path)
{
    char text[512];
    FILE *file = fopen(path, "re");
    size_t size = file ? fread(text, 1, sizeof text, file) : 0;
    if (file)
        fclose(file);
    return pool_string(pool, (struct bytes){text, size - (size && text[size - 1] == '\n')});
}

/* Reads the next word, and moves past it. NAN if it is not a number. */
static double take_number(const char **text)
{
    const char *start = *text + strspn(*text, " ");
    *text = start + strcspn(start, " \n");
    struct number number;
    if (!number_parse((struct bytes){start, (size_t)(*text - start)}, &number))
        return NAN;
    return number.is_integer ? (double)number.integer : number.real;
}

static void append_field(struct buffer *out, const char *name, double value)
{
    buffer_printf(out, ",\"%s\":", name);
    json_write_double(out, value);
}

static bool append_load(struct pool *pool, const char *root, struct buffer *out)
{
    const char *text = read_text(pool, pool_printf(pool, "%s/proc/loadavg", root));
    if (!*text)
        return false;
    append_field(out, "load", take_number(&text));
    append_field(out, "load5", take_number(&text));
    append_field(out, "load15", take_number(&text));
    return true;
}

static double bytes_after(const char *text, const char *label)
{
    const char *value = strstr(text, label);
    if (!value)
        return NAN;
    value += strlen(label);
    return 1024 * take_number(&value);
}

static bool append_memory(struct pool *pool, const char *root, struct buffer *out)
{
    const char *text = read_text(pool, pool_printf(pool, "%s/proc/meminfo", root));
    double total = bytes_after(text, "MemTotal:"), available = bytes_after(text, "MemAvailable:");
    if (!(total > 0 && available >= 0))
        return false;
    buffer_printf(out, ",\"memory_total\":%.0f,\"memory_available\":%.0f", total, available);
    append_field(out, "memory_percent", round(1000 * (total - available) / total) / 10);
    return true;
}

/* Where thermometers are, and the file beside each that names its device. The kernel shows most
 * thermal zones under hwmon too, so the second place counts only if the first has nothing. */
static const struct thermometers {
    const char *pattern, *name_file;
} places[] = {
    {"/sys/class/hwmon/hwmon*/temp*_input", "name"},
    {"/sys/class/thermal/thermal_zone*/temp", "type"},
    {0},
};

/* Such as "coretemp_temp1", with a number after it if that is taken. */
static char *name_thermometer(struct pool *pool, const char *path, const char *name_file,
                              struct map *taken)
{
    const char *file = strrchr(path, '/') + 1;
    const char *device =
        read_text(pool, pool_printf(pool, "%.*s%s", (int)(file - path), path, name_file));
    char *name = pool_printf(pool, "%s_%.*s", device, (int)strcspn(file, "_"), file);
    if (map_get(taken, bytes_of(name)))
        name = pool_printf(pool, "%s_%zu", name, taken->count + 1);
    if (!map_get(taken, bytes_of(name)))
        map_put(taken, bytes_of(name), name);
    return name;
}

static bool append_temperatures(struct pool *pool, const char *root,
                                const struct thermometers *place, struct buffer *out)
{
    glob_t found = {0};
    struct map names = {0};
    double highest = NAN;
    glob(pool_printf(pool, "%s%s", root, place->pattern), 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *text = read_text(pool, found.gl_pathv[i]);
        double celsius = take_number(&text) / 1000;
        if (isnan(celsius))
            continue; /* A sensor that is asleep, or not wired. */
        buffer_append(out, bytes_of(isnan(highest) ? ",\"temperatures\":{" : ","));
        json_write_string(
            out, bytes_of(name_thermometer(pool, found.gl_pathv[i], place->name_file, &names)));
        buffer_append_byte(out, ':');
        json_write_double(out, celsius);
        highest = fmax(highest, celsius);
    }
    globfree(&found);
    map_release(&names);
    if (isnan(highest))
        return false;
    buffer_append_byte(out, '}');
    append_field(out, "temp", highest);
    return true;
}

rn_status machine_read(const char *root, struct buffer *reading, struct error *error)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    buffer_append(reading, bytes_of("{\"host\":"));
    json_write_string(reading, bytes_of(host));

    struct pool pool = {0};
    bool complete = append_load(&pool, root, reading) && append_memory(&pool, root, reading);
    for (const struct thermometers *place = places; place->pattern; place++) {
        if (append_temperatures(&pool, root, place, reading))
            break;
    }
    pool_release(&pool);
    buffer_append_byte(reading, '}');
    if (!complete)
        return FAIL(error, RN_FAILED, "cannot read loadavg and meminfo; is %s/proc mounted?", root);
    return RN_OK;
}
