#include "base/random.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>

void random_fill(void *out, size_t size)
{
    for (size_t filled = 0; filled < size;) {
        ssize_t got = getrandom((char *)out + filled, size - filled, 0);
        if (got < 0 && errno != EINTR) {
            perror("runnel: the kernel gives no random bytes");
            abort();
        }
        filled += got > 0 ? (size_t)got : 0;
    }
}
