/* The list of private descriptors. */
#include "base/descriptor.h"

#include <errno.h>
#include <unistd.h>

#include "base/sync.h"

static struct private_descriptor *open_ones;
static pthread_mutex_t *held; /* from descriptors_lock to descriptor_adopt */

void descriptors_lock(void)
{
    pthread_mutex_t *lock = lock_acquire(&open_ones);

    held = lock;
}

frl_status descriptor_adopt(struct private_descriptor *descriptor, int number, const char *what)
{
    const int code = errno;
    pthread_mutex_t *lock = held;

    if (number >= 0) {
        *descriptor = (struct private_descriptor){number, true, open_ones};
        open_ones = descriptor;
    }
    lock_release(&lock);
    return number >= 0 ? FRL_OK : error_from_errno(code, "cannot open %s", what);
}

void descriptor_close(struct private_descriptor *descriptor)
{
    struct private_descriptor **link = &open_ones;

    if (!descriptor->is_open)
        return;
    LOCK_SCOPE(&open_ones);
    while (*link != descriptor)
        link = &(*link)->next;
    *link = descriptor->next;
    descriptor->is_open = false;
    close(descriptor->number);
}

void descriptors_close_inherited(void)
{
    for (; open_ones; open_ones = open_ones->next) {
        open_ones->is_open = false;
        close(open_ones->number);
    }
}
