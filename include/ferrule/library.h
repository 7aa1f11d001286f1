/* What belongs to the library as a whole: statuses, errors, the version, logging and shutdown. */
#ifndef FERRULE_LIBRARY_H
#define FERRULE_LIBRARY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FRL_VERSION_MAJOR 0
#define FRL_VERSION_MINOR 2
#define FRL_VERSION_PATCH 0

#ifdef __cplusplus
#define FRL_API extern "C" __attribute__((visibility("default")))
extern "C++" {
template <typename T> inline T frl_sized_()
{
    T value = T();
    value.size = sizeof(T);
    return value;
}
}
#define FRL_SIZED(type) frl_sized_<type>()
#else
#define FRL_API __attribute__((visibility("default")))
/* Initializes a growable struct: frl_device_options options = FRL_SIZED(frl_device_options); */
#define FRL_SIZED(type)      \
    {                        \
        .size = sizeof(type) \
    }
#endif

/* As a timeout in seconds: no limit. A negative timeout has passed already. So has 0, except in an
 * options struct, where it means the default. */
#define FRL_FOREVER 1e30

typedef enum frl_status {
    FRL_OK = 0,
    FRL_INVALID_ARGUMENT = 1, /* a bad parameter, or inputs that the model cannot take */
    FRL_STALE_HANDLE = 2,     /* released, forged or of another kind */
    FRL_BUSY = 3,             /* in use by another call; try again */
    FRL_BAD_MODEL = 4,        /* the file is not a valid model */
    FRL_UNSUPPORTED = 5,      /* valid, but Ferrule does not implement it */
    FRL_OUT_OF_MEMORY = 6,    /* memory, the memory limit or threads ran out */
    FRL_CANCELLED = 7,
    FRL_TIMEOUT = 8,
    FRL_DEVICE_UNAVAILABLE = 9, /* missing, failed, shut down, or inherited through fork */
    FRL_IO_ERROR = 10,
    FRL_INTERNAL = 11,    /* a bug in Ferrule; please report it */
    FRL_PEER_FAILED = 12, /* another rank could not take part, has left or has died */
    FRL_NOT_READY = 13    /* of a stream or an event: ask again. No job fails with it */
} frl_status;

/* The constant's name, such as "FRL_BUSY". Never NULL. */
FRL_API const char *frl_status_name(frl_status status);

/* This thread's last failure as one line of UTF-8. Good until its next call into Ferrule. */
FRL_API const char *frl_last_error(void);

/* The system's error number behind that failure, such as ENOENT for a missing file; or 0. */
FRL_API int frl_last_errno(void);

/* The version of the library that is loaded, such as "0.2.0". A constant. */
FRL_API const char *frl_version(void);

/* Optional and counted: takes one hold on the default device, which then keeps its threads
 * between models. */
FRL_API frl_status frl_init(void);

/* Drops one hold taken by frl_init; unmatched, it drops nothing. It invalidates no handle and
 * waits for no call, so it is safe at any time and fits atexit. With FERRULE_DEBUG=leaks it lists
 * the live handles, and where they were made, on stderr. */
FRL_API void frl_shutdown(void);

/* How many handles of any kind are not yet released: for a program's own leak tests. */
FRL_API size_t frl_live_handles(void);

typedef enum frl_log_level {
    FRL_LOG_INFO = 1,
    FRL_LOG_WARNING = 2
} frl_log_level;

typedef void (*frl_log_callback)(void *context, frl_log_level level, const char *message);

/* Sends notices to `callback`, from any thread; NULL, the default, silences them. A notice that is
 * being delivered may still reach the previous callback. So its `context` must outlive the threads
 * that call Ferrule. `message` is good during the call. */
FRL_API void frl_set_log_callback(frl_log_callback callback, void *context);

#endif
