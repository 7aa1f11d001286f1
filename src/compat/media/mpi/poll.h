/* Sets of channels that a program waits on. */
#ifndef FRL_COMPAT_MEDIA_MPI_POLL_H
#define FRL_COMPAT_MEDIA_MPI_POLL_H

#include "compat/media/channel.h"

/* Takes the channel out of any set. */
frl_status channel_forget_watch(enum channel_kind kind, int32_t number);

#endif
