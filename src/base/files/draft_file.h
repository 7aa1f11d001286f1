/* Writing files that appear whole or not at all. */
#ifndef FRL_BASE_FILES_DRAFT_FILE_H
#define FRL_BASE_FILES_DRAFT_FILE_H

#include "base/object.h"

/* Reference-counted. Until it is published it has no name, so that nothing is left however the
 * process ends; on a file system that cannot do that, it has a hidden one. */
struct draft_file;

frl_status draft_file_create(const char *path, struct draft_file **out);
frl_status draft_file_write(struct draft_file *file, uint64_t offset, const void *data,
                            size_t bytes);

/* Puts it at its path, in the place of any file there. */
frl_status draft_file_publish(struct draft_file *file);

#endif
