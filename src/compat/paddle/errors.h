/* Paddle's C calls have no error codes, so each is a function that gives a status, and a wrapper
 * that reports it. */
#ifndef FRL_COMPAT_PADDLE_ERRORS_H
#define FRL_COMPAT_PADDLE_ERRORS_H

#include <pd_inference_api.h>

#include "compat/handles.h"

/* Tells whether `status` is a success, and reports it if not. No lock may be held. */
bool pd_report(const char *call, frl_status status);

#define REPORT(status) pd_report(__func__, status)

#endif
