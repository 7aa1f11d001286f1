/* The arrays, strings and types of Paddle's C interface. */
#ifndef FRL_COMPAT_PADDLE_ARRAYS_H
#define FRL_COMPAT_PADDLE_ARRAYS_H

#include "compat/paddle/errors.h"

/* Points `array` at a new one of `count` zeros. After a failure it must still be destroyed. */
#define ARRAY_NEW(array, count)                                            \
    (MEMORY_NEW(array, 1) || ((count) && MEMORY_NEW((array)->data, count)) \
         ? FRL_OUT_OF_MEMORY                                               \
         : ((array)->size = (count), FRL_OK))

frl_status pd_copy_text(const char *text, char **out);

/* `length` bytes of `text`, or zeros if that is NULL, and a terminator. */
frl_status pd_cstr_create(const char *text, size_t length, PD_Cstr **out);

/* PD_DATA_UNK for what the interface cannot name. */
PD_DataType pd_type_of(frl_dtype dtype);
frl_dtype pd_dtype_of(PD_DataType type);

#endif
