/* File descriptors that a forked child does not keep, because holding one says that a process
 * lives. */
#ifndef FRL_BASE_DESCRIPTOR_H
#define FRL_BASE_DESCRIPTOR_H

#include "base/status.h"

/* All zeros is closed. It must not move while it is open. */
struct private_descriptor {
    int number;
    bool is_open;
    struct private_descriptor *next;
};

/* `opening` is a quick system call that gives a descriptor or -1. No fork comes between the two. */
#define DESCRIPTOR_OPEN(descriptor, opening, what) \
    (descriptors_lock(), descriptor_adopt(descriptor, opening, what))

void descriptors_lock(void);
frl_status descriptor_adopt(struct private_descriptor *descriptor, int number, const char *what);

void descriptor_close(struct private_descriptor *descriptor);

/* For the fork handler. */
void descriptors_close_inherited(void);

#endif
