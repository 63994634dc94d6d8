#include "slets/alpha/machine.h"
#include "tests/support/scratch.h"

#include <criterion/criterion.h>
#include <sys/stat.h>

static void put(const char *name, const char *text)
{
    for (const char *slash = name; (slash = strchr(slash + 1, '/'));)
        mkdir(scratch_path(scratch_printf("%.*s", (int)(slash - name), name)), 0700);
    scratch_write(name, text);
}

/* All that follows the host's name. */
static const char *reading(void)
{
    put("proc/loadavg", "0.52 1.00 12.25 1/200 300\n");
    put("proc/meminfo", "MemTotal:   3000 kB\nMemFree:  1 kB\nMemAvailable:   1000 kB\n");
    struct buffer text = {0};
    struct error error;
    cr_assert_eq(machine_read(scratch_path(""), &text, &error), RN_OK);
    const char *rest = scratch_printf("%s", strchr(buffer_string(&text), ','));
    buffer_release(&text);
    return rest;
}

Test(machine, without_thermometers_a_reading_has_load_and_memory)
{
    cr_assert_str_eq(reading(), ",\"load\":0.52,\"load5\":1,\"load15\":12.25,\"memory_total\":"
                                "3072000,\"memory_available\":1024000,\"memory_percent\":66.7}");
}

Test(machine, each_working_thermometer_gets_a_name_of_its_own)
{
    put("sys/class/thermal/thermal_zone0/type", "cpu\n");
    put("sys/class/thermal/thermal_zone0/temp", "-1500\n");
    cr_assert(strstr(reading(), "\"temperatures\":{\"cpu_temp\":-1.5},\"temp\":-1.5}"));

    put("sys/class/hwmon/hwmon0/name", "nvme\n");
    put("sys/class/hwmon/hwmon0/temp1_input", "41850\n");
    put("sys/class/hwmon/hwmon0/temp2_input", "");
    put("sys/class/hwmon/hwmon1/name", "nvme\n");
    put("sys/class/hwmon/hwmon1/temp1_input", "38500\n");
    cr_assert(strstr(reading(), "{\"nvme_temp1\":41.85,\"nvme_temp1_2\":38.5},\"temp\":41.85}"));
}

Test(machine, a_missing_proc_is_named)
{
    struct buffer text = {0};
    struct error error;
    cr_assert_eq(machine_read(scratch_path(""), &text, &error), RN_FAILED);
    cr_assert(strstr(error.message, "/proc mounted"));
    buffer_release(&text);
}
