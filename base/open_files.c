#include "base/open_files.h"

#include <errno.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    RESERVE_SHARE = 8,
    RESERVE_MAX = 256,
};

void open_files_raise_limit(void)
{
    struct rlimit descriptors;
    if (getrlimit(RLIMIT_NOFILE, &descriptors) == 0) {
        descriptors.rlim_cur = descriptors.rlim_max;
        setrlimit(RLIMIT_NOFILE, &descriptors);
    }
}

uint64_t open_files_limit(void)
{
    struct rlimit descriptors;
    return getrlimit(RLIMIT_NOFILE, &descriptors) == 0 ? descriptors.rlim_cur : UINT64_MAX;
}

/* A new descriptor has the lowest free number, so all below it are in use. */
bool open_files_is_reserved(int descriptor)
{
    uint64_t limit = open_files_limit(), reserve = limit / RESERVE_SHARE;
    return (uint64_t)descriptor >= limit - (reserve < RESERVE_MAX ? reserve : RESERVE_MAX);
}

rn_status open_files_explain_lack(int cause, struct error *error)
{
    return FAIL(error, RN_FAILED,
                "cannot get file descriptors: %s; raise the limit, as with ulimit -n",
                strerror(cause));
}

rn_status open_files_check_room(unsigned count, struct error *error)
{
    if (count == 0)
        return RN_OK;
    int held = eventfd(0, EFD_CLOEXEC);
    if (held < 0)
        return open_files_explain_lack(errno, error);
    rn_status status = open_files_check_room(count - 1, error);
    close(held);
    return status;
}
