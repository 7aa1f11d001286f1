/* File input. */
#include "base/files/file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/arithmetic.h"
#include "base/fault.h"
#include "base/threads/load_pool.h"

void source_rest(struct source *source)
{
    if (source->descriptor >= 0)
        close(source->descriptor);
    source->descriptor = -1;
}

static void source_destroy(struct object *object)
{
    struct source *source = (struct source *)object;

    source_rest(source);
    memory_free(source);
}

static frl_status source_create(const char *name, struct source **out)
{
    size_t name_size = strlen(name) + 1;
    struct source *source = memory_zeroed(1, sizeof *source + name_size);

    if (!source)
        return FRL_OUT_OF_MEMORY;
    object_init(&source->object, source_destroy);
    source->descriptor = -1;
    memcpy(source->name, name, name_size);
    *out = source;
    return FRL_OK;
}

frl_status source_open(const char *path, struct source **out)
{
    FRL_AUTO(source) *source = NULL;

    FRL_TRY(source_create(path, &source));
    source->descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (source->descriptor < 0 || fstat(source->descriptor, &source->opened) != 0)
        return error_from_errno(errno, "cannot open %s", path);
    FRL_CHECK(!S_ISDIR(source->opened.st_mode), FRL_IO_ERROR, "%s is a folder, not a file", path);
    FRL_CHECK(S_ISREG(source->opened.st_mode), FRL_IO_ERROR,
              "%s is a pipe, socket or device. Save it as a regular file first", path);
    source->size = (uint64_t)source->opened.st_size;
    source->is_file = true;
    *out = FRL_MOVE(source);
    return FRL_OK;
}

frl_status source_wrap(const char *name, const void *data, size_t size, struct source **out)
{
    FRL_TRY(source_create(name, out));
    (*out)->memory = data;
    (*out)->size = size;
    return FRL_OK;
}

static frl_status changed(const struct source *source)
{
    return FRL_FAIL(
        FRL_IO_ERROR,
        "%s changed while it was being read. Write it under another name, then rename it",
        source->name);
}

enum {
    ENDS_EARLY = -1
};

struct reading {
    const struct source *source;
    uint64_t offset;
    int64_t bytes, pieces;
    char *out;
    _Atomic int *failure; /* an errno, or ENDS_EARLY */
};

static void read_piece(const void *context, int64_t index, int worker)
{
    const struct reading *reading = context;
    const struct source *source = reading->source;
    const int64_t end = share_start(reading->bytes, reading->pieces, index + 1);
    int64_t done = share_start(reading->bytes, reading->pieces, index);

    if (!source->is_file) {
        memcpy(reading->out + done, source->memory + reading->offset + done, (size_t)(end - done));
        return;
    }
    while (done < end && !*reading->failure) {
        if (fault_fires(FAULT_FILE_READ)) {
            *reading->failure = EIO;
            return;
        }
        const ssize_t count = pread(source->descriptor, reading->out + done, (size_t)(end - done),
                                    (off_t)reading->offset + done);

        if (count == 0 || (count < 0 && errno != EINTR))
            *reading->failure = count == 0 ? ENDS_EARLY : errno;
        done += max64(count, 0);
    }
}

static frl_status read_at_rest(const struct source *source, uint64_t offset, size_t bytes,
                               void *out)
{
    FRL_AUTO(source) *again = NULL;

    FRL_TRY(source_open(source->name, &again));
    if (again->opened.st_ino != source->opened.st_ino ||
        again->opened.st_dev != source->opened.st_dev)
        return changed(source);
    again->opened = source->opened;
    FRL_TRY(source_read(again, offset, bytes, out));
    return source_check_unchanged(again);
}

frl_status source_read(const struct source *source, uint64_t offset, size_t bytes, void *out)
{
    if (source->is_file && source->descriptor < 0)
        return read_at_rest(source, offset, bytes, out);
    struct pool *pool = load_pool(bytes);
    _Atomic int failure = 0;
    const struct reading reading = {.source = source,
                                    .offset = offset,
                                    .bytes = (int64_t)bytes,
                                    .pieces = pool_threads(pool),
                                    .out = out,
                                    .failure = &failure};

    FRL_CHECK(offset <= source->size && bytes <= source->size - offset, FRL_IO_ERROR,
              "%s is truncated: it ends at byte %" PRIu64, source->name, source->size);
    pool_for(pool, bytes > 0 ? reading.pieces : 0, read_piece, &reading);
    if (failure == ENDS_EARLY)
        return changed(source);
    return failure ? error_from_errno(failure, "cannot read %s", source->name) : FRL_OK;
}

static bool same_time(struct timespec a, struct timespec b)
{
    return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

frl_status source_check_unchanged(const struct source *source)
{
    const struct stat *before = &source->opened;
    struct stat now;

    if (source->descriptor < 0)
        return FRL_OK;
    if (fstat(source->descriptor, &now) != 0)
        return error_from_errno(errno, "cannot examine %s", source->name);
    /* Publishing the next version by rename unlinks this one, which moves its change time but not
     * its contents. */
    bool relinked = now.st_nlink != before->st_nlink || now.st_nlink == 0;
    if (now.st_size != before->st_size || !same_time(now.st_mtim, before->st_mtim) ||
        (!relinked && !same_time(now.st_ctim, before->st_ctim)))
        return changed(source);
    return FRL_OK;
}
