/* Notices for the host's log callback. */
#ifndef FRL_BASE_LOG_H
#define FRL_BASE_LOG_H

#include "base/status.h"

/* Calls out to the host, so no lock or mutex may be held. */
void log_notice(frl_log_level level, const char *format, ...) FRL_PRINTF(2, 3);

#endif
