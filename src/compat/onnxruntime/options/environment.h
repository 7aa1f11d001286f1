/* The environment, its log, and the devices that options ask for. */
#ifndef FRL_COMPAT_ONNXRUNTIME_OPTIONS_ENVIRONMENT_H
#define FRL_COMPAT_ONNXRUNTIME_OPTIONS_ENVIRONMENT_H

#include "compat/onnxruntime/options/settings.h"

struct environment {
    struct object object;
    frl_device device; /* of the sessions that share their threads */
    _Atomic int severity;
    OrtLoggingFunction logger;
    void *logger_context;
    char *name;
};

/* To the program's logger, or to stderr, if the level lets a warning pass. */
void ort_warn(const struct environment *environment, const struct settings *options,
              const char *message);

/* ---- providers.c ---- */

/* The device that `settings` ask for; it stays id 0 if that is the default one. */
frl_status ort_open_device(const struct settings *settings, frl_device *out);

#endif
