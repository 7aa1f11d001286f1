/* Each thread's last error message. */
#include "base/status.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

static _Thread_local char last_error[ERROR_CAPACITY];
static _Thread_local int last_errno;

const char *frl_last_error(void)
{
    return last_error;
}

int frl_last_errno(void)
{
    return last_errno;
}

void error_record(const char *format, ...)
{
    char message[ERROR_CAPACITY];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    text_escape(message, last_error, sizeof last_error);
    last_errno = 0;
}

void error_prefix(const char *format, ...)
{
    /* Short, so that a long name cannot push the cause out of the message. */
    char context[ERROR_CAPACITY / 4];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
    const int code = last_errno;

    error_record("%s: %s", context, last_error);
    last_errno = code;
}

frl_status error_from_errno(int code, const char *format, ...)
{
    char what[ERROR_CAPACITY / 2];
    char reason[128];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(what, sizeof what, format, arguments);
    va_end(arguments);
#ifdef __GLIBC__
    error_record("%s: %s", what, strerror_r(code, reason, sizeof reason));
#else
    error_record("%s: %s", what, strerror_r(code, reason, sizeof reason) ? "failed" : reason);
#endif
    last_errno = code;
    return code == ENOMEM || code == EAGAIN ? FRL_OUT_OF_MEMORY : FRL_IO_ERROR;
}

frl_status error_restore(const struct saved_error *error, frl_status status)
{
    if (status != FRL_OK) {
        memcpy(last_error, error->message, strlen(error->message) + 1);
        last_errno = error->error_number;
    }
    return status;
}

const char *frl_status_name(frl_status status)
{
    static const char *const names[] = {
        [FRL_OK] = "FRL_OK",
        [FRL_INVALID_ARGUMENT] = "FRL_INVALID_ARGUMENT",
        [FRL_STALE_HANDLE] = "FRL_STALE_HANDLE",
        [FRL_BUSY] = "FRL_BUSY",
        [FRL_BAD_MODEL] = "FRL_BAD_MODEL",
        [FRL_UNSUPPORTED] = "FRL_UNSUPPORTED",
        [FRL_OUT_OF_MEMORY] = "FRL_OUT_OF_MEMORY",
        [FRL_CANCELLED] = "FRL_CANCELLED",
        [FRL_TIMEOUT] = "FRL_TIMEOUT",
        [FRL_DEVICE_UNAVAILABLE] = "FRL_DEVICE_UNAVAILABLE",
        [FRL_IO_ERROR] = "FRL_IO_ERROR",
        [FRL_INTERNAL] = "FRL_INTERNAL",
        [FRL_PEER_FAILED] = "FRL_PEER_FAILED",
        [FRL_NOT_READY] = "FRL_NOT_READY",
    };

    return (size_t)status < sizeof names / sizeof *names ? names[status] : "an unknown status";
}
