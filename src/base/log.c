/* The log callback. */
#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/memory.h"
#include "base/sync.h"
#include "base/text.h"

static struct listener {
    frl_log_callback callback;
    void *context;
} listener;

void frl_set_log_callback(frl_log_callback callback, void *context)
{
    LOCK_SCOPE(&listener);

    listener = (struct listener){callback, context};
}

static struct listener current_listener(void)
{
    LOCK_SCOPE(&listener);

    return listener;
}

void log_notice(frl_log_level level, const char *format, ...)
{
    struct listener receiver = current_listener();
    char raw[ERROR_CAPACITY];
    char message[ERROR_CAPACITY];
    va_list arguments;

    if (!receiver.callback)
        return;
    va_start(arguments, format);
    vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    text_escape(raw, message, sizeof message);

    /* The callback's own calls must not replace an error that is on its way to the caller. */
    BUDGET_SCOPE(NULL);
    struct saved_error pending;

    error_save(&pending);
    receiver.callback(receiver.context, level, message);
    error_restore(&pending, FRL_INTERNAL);
}
