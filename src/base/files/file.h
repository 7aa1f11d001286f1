/* Reading from a file or a block of memory alike. */
#ifndef FRL_BASE_FILES_FILE_H
#define FRL_BASE_FILES_FILE_H

#include <sys/stat.h>

#include "base/object.h"

/* Reference-counted. Reads have no position, so threads may share one. */
struct source {
    struct object object;
    uint64_t size;
    bool is_file;
    int descriptor; /* -1 for memory, and for a file at rest */
    const char *memory;
    struct stat opened;
    char name[]; /* for messages */
};

/* Regular files only, so that a FIFO or a device cannot hang a load. */
frl_status source_open(const char *path, struct source **out);

/* Borrows `data`. */
frl_status source_wrap(const char *name, const void *data, size_t size, struct source **out);

/* Closes the file, which each read then opens for itself. It must stay under its name. */
void source_rest(struct source *source);

frl_status source_read(const struct source *source, uint64_t offset, size_t bytes, void *out);

/* Fails if the file's size or times differ from when it was opened. */
frl_status source_check_unchanged(const struct source *source);

#endif
