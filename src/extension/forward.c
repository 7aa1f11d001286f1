/* The other side of the table, linked into each library that stands on the core. */
#include <stdarg.h>
#include <stdio.h>

#include "extension/table.h"

/* NOLINTBEGIN(bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name) */
#define FORWARD(result, name, parameters, arguments) \
    result name parameters                           \
    {                                                \
        return EXTENSION_TABLE.name arguments;       \
    }

EXTENSION_FUNCTIONS(FORWARD)
/* NOLINTEND(bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name) */

#define FORMAT_MESSAGE                                     \
    char message[ERROR_CAPACITY];                          \
    va_list arguments;                                     \
    va_start(arguments, format);                           \
    vsnprintf(message, sizeof message, format, arguments); \
    va_end(arguments)

void error_record(const char *format, ...)
{
    FORMAT_MESSAGE;
    EXTENSION_TABLE.error_record("%s", message);
}

void error_prefix(const char *format, ...)
{
    FORMAT_MESSAGE;
    EXTENSION_TABLE.error_prefix("%s", message);
}

frl_status error_from_errno(int code, const char *format, ...)
{
    FORMAT_MESSAGE;
    return EXTENSION_TABLE.error_from_errno(code, "%s", message);
}

void log_notice(frl_log_level level, const char *format, ...)
{
    FORMAT_MESSAGE;
    EXTENSION_TABLE.log_notice(level, "%s", message);
}
