/* From a model file of any supported format to a module. */
#ifndef FRL_FORMATS_FORMATS_H
#define FRL_FORMATS_FORMATS_H

#include "graph/graph.h"

struct model_file {
    struct source *source;
    /* Where external data is looked for; NULL refuses it. */
    const char *folder;
};

/* The nodes are sorted but not bound, and large constants are still in their files. */
frl_status format_read(const struct model_file *file, struct module **out);

#endif
