/* Plug-ins are looked for beside the library, and are never unloaded. */
#include "api/plugin.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "backend/plugin.h"

#define CORE_SERVICE_ADDRESS(name) .name = (name),

static const struct core_services services = {
    .revision = PLUGIN_REVISION, .version = FERRULE_VERSION, CORE_SERVICES(CORE_SERVICE_ADDRESS)};

/* Linked statically, the library is its program, and the loader's own search has the last word. */
void plugin_path(const char *name, char *path, size_t capacity)
{
    Dl_info self = {0};
    const char *slash =
        dladdr(&services, &self) && self.dli_fname ? strrchr(self.dli_fname, '/') : NULL;

    if (slash)
        snprintf(path, capacity, "%.*s/%s", (int)(slash - self.dli_fname), self.dli_fname, name);
    if (!slash || access(path, F_OK) != 0)
        snprintf(path, capacity, "%s", name);
}

frl_status plugin_open_cuda(int ordinal, uint64_t memory_limit, const struct backend **out)
{
    char path[PATH_MAX];

    plugin_path("libferrule_cuda.so", path, sizeof path);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    FRL_CHECK(library, FRL_DEVICE_UNAVAILABLE,
              "Ferrule's CUDA plug-in was not found (%s). Build Ferrule with the CUDA toolkit and "
              "cuDNN 9 installed (for Python, with `pip install .`), or use --device cpu",
              dlerror());
    plugin_open_function open_backend =
        (plugin_open_function)dlsym(library, "frl_private_cuda_open");
    frl_status status =
        open_backend ? open_backend(&services, ordinal, memory_limit, out) : FRL_UNSUPPORTED;

    dlclose(library);
    FRL_CHECK(status != FRL_UNSUPPORTED, FRL_DEVICE_UNAVAILABLE,
              "%s was not built with this Ferrule, %s. Install the two together", path,
              FERRULE_VERSION);
    return status;
}
