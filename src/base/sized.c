/* Structs that can grow between versions. */
#include "base/sized.h"

#include <string.h>

static frl_status declared_size(const void *callers, size_t *out)
{
    enum {
        IMPLAUSIBLY_LARGE = 4096
    };

    memcpy(out, callers, sizeof *out);
    FRL_CHECK(*out >= sizeof *out && *out < IMPLAUSIBLY_LARGE, FRL_INVALID_ARGUMENT,
              "a struct's `size` is %zu. Initialize it with FRL_SIZED(its type)", *out);
    return FRL_OK;
}

frl_status sized_read(const void *callers, void *own, size_t own_size)
{
    size_t size = 0;

    memset(own, 0, own_size);
    if (!callers)
        return FRL_OK;
    FRL_TRY(declared_size(callers, &size));
    for (size_t i = own_size; i < size; i++) {
        FRL_CHECK(((const char *)callers)[i] == 0, FRL_UNSUPPORTED,
                  "an option is set that this version of Ferrule does not have");
    }
    memcpy(own, callers, size < own_size ? size : own_size);
    return FRL_OK;
}

frl_status sized_write(const void *own, size_t own_size, void *callers)
{
    size_t size = 0;

    FRL_CHECK(callers, FRL_INVALID_ARGUMENT, "`out` is NULL");
    FRL_TRY(declared_size(callers, &size));
    memset(callers, 0, size);
    memcpy(callers, own, size < own_size ? size : own_size);
    memcpy(callers, &size, sizeof size);
    return FRL_OK;
}
