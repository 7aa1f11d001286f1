/* Error codes, each thread's recent messages, and the application's log. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "compat/acl/base/errors.h"

enum {
    RECENT_CAPACITY = 2 * ERROR_CAPACITY
};

static _Thread_local char recent[RECENT_CAPACITY], handed_over[RECENT_CAPACITY];
static _Thread_local aclError last_code;

aclError acl_note(aclError code)
{
    char joined[RECENT_CAPACITY] = "";

    text_append(joined, sizeof joined, "%s\n", frl_last_error());
    /* Older ones go whole, or not at all. */
    for (const char *line = recent; *line;) {
        const size_t length = strcspn(line, "\n") + 1;

        if (strlen(joined) + length >= sizeof joined)
            break;
        text_append(joined, sizeof joined, "%.*s", (int)length, line);
        line += length;
    }
    memcpy(recent, joined, sizeof recent);
    last_code = code ? code : last_code;
    return code;
}

aclError aclrtPeekAtLastError(aclrtLastErrLevel level)
{
    return last_code;
}

aclError aclrtGetLastError(aclrtLastErrLevel level)
{
    const aclError code = last_code;

    last_code = ACL_SUCCESS;
    return code;
}

const char *aclGetRecentErrMsg(void)
{
    if (!*recent)
        return NULL;
    memcpy(handed_over, recent, sizeof recent);
    *recent = 0;
    return handed_over;
}

aclError acl_code_of(frl_status status)
{
    static const aclError codes[] = {
        [FRL_INVALID_ARGUMENT] = ACL_ERROR_INVALID_PARAM,
        [FRL_STALE_HANDLE] = ACL_ERROR_INVALID_RESOURCE_HANDLE,
        [FRL_BAD_MODEL] = ACL_ERROR_PARSE_MODEL,
        [FRL_UNSUPPORTED] = ACL_ERROR_FEATURE_UNSUPPORTED,
        [FRL_OUT_OF_MEMORY] = ACL_ERROR_BAD_ALLOC,
        [FRL_TIMEOUT] = ACL_ERROR_RT_WAIT_TIMEOUT,
        [FRL_DEVICE_UNAVAILABLE] = ACL_ERROR_RT_NO_DEVICE,
        [FRL_IO_ERROR] = ACL_ERROR_INVALID_FILE,
        [FRL_INTERNAL] = ACL_ERROR_INTERNAL_ERROR,
    };

    if (status == FRL_OK)
        return ACL_SUCCESS;
    return status < COUNT_OF(codes) && codes[status] ? codes[status] : ACL_ERROR_RT_FAILURE;
}

aclError acl_from(frl_status status)
{
    return status == FRL_OK ? ACL_SUCCESS : acl_note(acl_code_of(status));
}

void aclAppLog(aclLogLevel level, const char *func, const char *file, uint32_t line,
               const char *fmt, ...)
{
    static const char *const names[] = {"DEBUG", "INFO", "WARNING", "ERROR"};
    const char *least = getenv("ASCEND_GLOBAL_LOG_LEVEL");
    char message[ERROR_CAPACITY] = "", escaped[ERROR_CAPACITY];
    va_list arguments;

    if (!fmt || (unsigned)level > ACL_ERROR ||
        (long)level < (least && *least ? strtol(least, NULL, 10) : ACL_ERROR))
        return;
    text_append(message, sizeof message, "%s:%" PRIu32 " %s: ", file ? file : "?", line,
                func ? func : "?");
    va_start(arguments, fmt);
    vsnprintf(message + strlen(message), sizeof message - strlen(message), fmt, arguments);
    va_end(arguments);
    text_escape(message, escaped, sizeof escaped);
    fprintf(stderr, "[%s] %s\n", names[level], escaped);
}
