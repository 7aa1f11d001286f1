/* What libascendcl exports for libacl_dvpp. Nothing here notes an error for aclGetRecentErrMsg,
 * unless it returns an aclError. */
#ifndef FRL_COMPAT_ACL_BASE_MEDIA_SERVICES_H
#define FRL_COMPAT_ACL_BASE_MEDIA_SERVICES_H

#include <acl/acl.h>

#include "compat/handles.h"

/* Both are objects. A mailbox takes callbacks to one thread's aclrtProcessReport, with no stream. A
 * letter is the memory for one callback, so that posting cannot fail. */
struct mailbox;
struct letter;

struct media_services {
    /* The id of the current context's device, or -1. */
    int32_t (*current_device)(void);
    /* Sets the one function that aclFinalize calls. */
    void (*call_at_finalize)(void (*function)(void));

    /* For aclrtFreeHost. It is not page-locked. */
    aclError (*allocate_on_host)(size_t size, void **out);
    /* Bytes in a block that has not been freed. Any other memory is an invalid argument. */
    frl_status (*view_block)(const void *data, size_t size, frl_tensor *out);

    /* The stream takes a reference to the object. */
    aclError (*submit)(aclrtStream stream, aclError (*work)(void *object), void *object);

    frl_status (*open_mailbox)(uint64_t thread, struct mailbox **out);
    frl_status (*create_letter)(struct letter **out);
    /* The mailbox takes references to the letter and the object. */
    void (*post)(struct mailbox *mailbox, struct letter *letter, aclrtCallback function,
                 void *object);
    /* Waits until at most `most` callbacks have yet to return, or the mailbox is closed. It fails
     * if their thread stays away for `patience` seconds. That thread itself cannot wait: it runs
     * them all if `most` is 0, and otherwise goes on. */
    frl_status (*await_letters)(struct mailbox *mailbox, int most, double patience);
    /* Drops the callbacks that have not begun. */
    void (*close_mailbox)(struct mailbox *mailbox);
};

/* ---- Within libascendcl ---- */

extern const struct media_services acl_media_services;

void acl_release_media(void);

/* In report.c. */
frl_status acl_open_mailbox(uint64_t thread, struct mailbox **out);
frl_status acl_create_letter(struct letter **out);
void acl_post(struct mailbox *mailbox, struct letter *letter, aclrtCallback function, void *object);
frl_status acl_await_letters(struct mailbox *mailbox, int most, double patience);
void acl_close_mailbox(struct mailbox *mailbox);

#endif
