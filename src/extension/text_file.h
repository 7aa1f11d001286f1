/* Reading a small text file, as editors on any system save it. */
#ifndef FRL_EXTENSION_TEXT_FILE_H
#define FRL_EXTENSION_TEXT_FILE_H

#include "extension/extension.h"

/* As terminated UTF-8, in `region`. */
frl_status text_file_read(const char *path, struct region *region, char **out);

struct lines {
    const char **items;
    size_t count;
};

/* Each is trimmed. */
frl_status text_file_read_lines(const char *path, struct region *region, struct lines *out);

/* Cuts the white space off both ends, in place. */
char *text_trim(char *text);

#endif
