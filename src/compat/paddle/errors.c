/* Errors. Paddle's own library throws them, or logs them and ends the process. */
#include <stdlib.h>
#include <string.h>

#include "compat/paddle/errors.h"

enum {
    GLOG_ERROR = 2
};

static _Thread_local char first_error[ERROR_CAPACITY];
static _Thread_local bool has_error;

static void report_last_error(void)
{
    const char *least = getenv("GLOG_minloglevel");

    if (!has_error)
        snprintf(first_error, sizeof first_error, "%s", frl_last_error());
    has_error = true;
    /* A program that was only relinked has no other way to learn of it. */
    if (!least || strtol(least, NULL, 10) <= GLOG_ERROR)
        fprintf(stderr, "ferrule: %s\n", frl_last_error());
}

bool pd_report(const char *call, frl_status status)
{
    if (status == FRL_OK)
        return true;
    error_prefix("%s", call);
    report_last_error();
    return false;
}

void PD_FerruleSetError(const char *message)
{
    if (!message)
        return;
    /* One that was taken has been written already. */
    if (!has_error && strcmp(message, first_error) == 0) {
        has_error = true;
        return;
    }
    error_record("%s", message);
    report_last_error();
}

const char *PD_FerruleTakeError(void)
{
    const char *message = has_error ? first_error : NULL;

    has_error = false;
    return message;
}

const char *PD_GetVersion(void)
{
    return "3.0.0 (Ferrule " FERRULE_VERSION ")";
}
