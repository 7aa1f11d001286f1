/* Loading an optional part, so that a front end pays for it only when it is asked for. */
#ifndef FRL_EXTENSION_PART_H
#define FRL_EXTENSION_PART_H

/* The library `file` beside the core, for dlsym; it is never unloaded. NULL records an error that
 * names the Debian `packages` that the part is built with. */
void *part_open(const char *file, const char *what, const char *packages);

#endif
