/* Errors. Paddle's own library throws them, or logs them and ends the process. */
#include <stdlib.h>

#include "compat/paddle/layer.h"

enum {
    GLOG_ERROR = 2
};

static _Thread_local char first_error[ERROR_CAPACITY];
static _Thread_local bool has_error;

bool pd_report(const char *call, frl_status status)
{
    if (status == FRL_OK)
        return true;
    const char *least = getenv("GLOG_minloglevel");

    error_prefix("%s", call);
    if (!has_error)
        snprintf(first_error, sizeof first_error, "%s", frl_last_error());
    has_error = true;
    /* A program that was only relinked has no other way to learn of it. */
    if (!least || strtol(least, NULL, 10) <= GLOG_ERROR)
        fprintf(stderr, "ferrule: %s\n", frl_last_error());
    return false;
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
