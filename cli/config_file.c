#include "cli/config_file.h"

#include <stdio.h>

rn_status config_file_load(const char *path, struct config **config, struct error *error)
{
    struct buffer report = {0};
    rn_status status = config_load(path, config, &report);
    fputs(buffer_string(&report), stderr);
    buffer_release(&report);
    error->message[0] = '\0';
    return status;
}
