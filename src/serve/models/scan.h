/* What models a served path holds now. */
#ifndef FRL_SERVE_SCAN_H
#define FRL_SERVE_SCAN_H

#include "extension/extension.h"

struct candidate {
    const char *name;
    const char *path;   /* its folder's, if only the settings can tell its file */
    const char *folder; /* NULL for a file among others */
    int64_t number;     /* of its version folder; -1 if it has none */
    /* Hashes of files' identities, sizes and times: its own, and all in its folder. */
    uint64_t print, folder_print;
    /* The model's config.pbtxt, or NULL; and the hash of that and of the files that it may name. */
    const char *settings_path;
    uint64_t settings_print;
};

/* By name, and within a name from the highest version down. */
struct scan {
    struct region region;
    LIST(struct candidate) candidates;
    bool is_lone;     /* the path is one model */
    struct map files; /* those directly in a served folder, by path */
    int shortage; /* the errno of a folder that was not read for lack of descriptors or memory */
};

frl_status scan_path(const char *path, struct scan *out);

/* Of a file's identity, size and times; 0 if there is none. */
uint64_t scan_file_print(const char *path);

/* Of the files that a loaded model was read from, beside its first. */
uint64_t scan_data_print(frl_model model);

#endif
