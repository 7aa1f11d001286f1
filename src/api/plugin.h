/* Finding and loading plug-ins. */
#ifndef FRL_API_PLUGIN_H
#define FRL_API_PLUGIN_H

#include "backend/backend.h"

/* Where to dlopen a plug-in: beside the library if it is there. */
void plugin_path(const char *name, char *path, size_t capacity);

/* The caller gets one reference to the back end's space. */
frl_status plugin_open_cuda(int ordinal, uint64_t memory_limit, const struct backend **out);

#endif
