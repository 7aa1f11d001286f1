/* Finding libraries beside the core. */
#include "extension/part.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/status.h"

void *part_open(const char *file, const char *what, const char *packages)
{
    Dl_info core = {0};
    /* By data that the core holds: a function's address may be a stub in the program. */
    const char *slash = dladdr(frl_version(), &core) ? strrchr(core.dli_fname, '/') : NULL;
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%.*s%s", slash ? (int)(slash + 1 - core.dli_fname) : 0,
             slash ? core.dli_fname : "", file);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);

    if (!library)
        error_record("this Ferrule has no %s (%s). Install %s, and build it from source "
                     "(for Python, with `pip install .`)",
                     what, dlerror(), packages);
    return library;
}
