/* Files without a name, which get theirs by a link and a rename. */
#include "base/files/draft_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct draft_file {
    struct object object;
    int descriptor;
    pid_t namer; /* the process that gave it its hidden name, if any */
    char hidden[PATH_MAX];
    char path[PATH_MAX];
};

static void draft_destroy(struct object *object)
{
    struct draft_file *file = (struct draft_file *)object;

    if (file->descriptor >= 0)
        close(file->descriptor);
    if (file->namer == getpid())
        unlink(file->hidden);
    memory_free(file);
}

frl_status draft_file_create(const char *path, struct draft_file **out)
{
    static _Atomic unsigned serial;
    FRL_AUTO(draft_file) *file = NULL;
    const char *slash = strrchr(path, '/');
    const int folder_length = slash ? (int)(slash - path + 1) : 0;
    struct stat existing;

    FRL_CHECK(stat(path, &existing) != 0 || S_ISREG(existing.st_mode), FRL_IO_ERROR,
              "cannot write %s: it exists and is not a regular file", path);
    FRL_TRY(MEMORY_NEW(file, 1));
    object_init(&file->object, draft_destroy);
    snprintf(file->path, PATH_MAX, "%.*s.", folder_length, path);
    file->descriptor = access("/proc/self/fd", X_OK) == 0
                           ? open(file->path, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666)
                           : -1;
    if (snprintf(file->path, PATH_MAX, "%s", path) >= PATH_MAX ||
        snprintf(file->hidden, PATH_MAX, "%.*s.ferrule-%d-%u.tmp", folder_length, path,
                 (int)getpid(), serial++) >= PATH_MAX)
        return error_from_errno(ENAMETOOLONG, "cannot write %s", path);
    if (file->descriptor < 0) {
        file->descriptor = open(file->hidden, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (file->descriptor < 0)
            return error_from_errno(errno, "cannot write %s", path);
        file->namer = getpid();
    }
    *out = FRL_MOVE(file);
    return FRL_OK;
}

frl_status draft_file_write(struct draft_file *file, uint64_t offset, const void *data,
                            size_t bytes)
{
    for (size_t done = 0; done < bytes;) {
        ssize_t written = pwrite(file->descriptor, (const char *)data + done, bytes - done,
                                 (off_t)(offset + done));

        if (written < 0 && errno != EINTR)
            return error_from_errno(errno, "cannot write %s", file->path);
        done += written > 0 ? (size_t)written : 0;
    }
    return FRL_OK;
}

frl_status draft_file_publish(struct draft_file *file)
{
    const int descriptor = file->descriptor;
    char own[64];

    snprintf(own, sizeof own, "/proc/self/fd/%d", descriptor);
    if (!file->namer && linkat(AT_FDCWD, own, AT_FDCWD, file->hidden, AT_SYMLINK_FOLLOW) != 0)
        return error_from_errno(errno, "cannot write %s", file->path);
    file->namer = getpid();
    file->descriptor = -1;
    /* A network file system reports a full disk only at the close. */
    if (close(descriptor) != 0 || rename(file->hidden, file->path) != 0)
        return error_from_errno(errno, "cannot write %s", file->path);
    file->namer = 0;
    return FRL_OK;
}
