/* Statuses. NULL is success, and any other is the program's to release. */
#include <string.h>

#include "compat/onnxruntime/calls.h"

struct status {
    struct object object;
    OrtErrorCode code;
    char message[];
};

const struct handle_kind ort_status_kind = {.name = "OrtStatus", .tag = TAG_ORT_STATUS};

frl_status ort_publish(const struct handle_kind *kind, void *object, void *out)
{
    uint64_t id = 0;

    FRL_CHECK(out, FRL_INVALID_ARGUMENT, "`out` is NULL");
    FRL_TRY(handle_create(kind, object, &id));
    memcpy(out, &(void *){pointer_of(id)}, sizeof(void *));
    return FRL_OK;
}

CALL(CreateStatus, OrtErrorCode code, const char *message)
{
    const size_t length = message ? strlen(message) : 0;
    FRL_AUTO(status) *status = memory_zeroed(1, sizeof *status + length + 1);
    OrtStatus *result = CONSTANT(CONSTANT_OUT_OF_MEMORY);

    if (status) {
        object_init(&status->object, object_free);
        status->code = code;
        memcpy(status->message, message ? message : "", length);
        ort_publish(&ort_status_kind, status, &result);
    }
    return result;
}

OrtErrorCode ort_code_of(frl_status status)
{
    switch (status) {
    case FRL_INVALID_ARGUMENT:
    case FRL_STALE_HANDLE:
        return ORT_INVALID_ARGUMENT;
    case FRL_BAD_MODEL:
        return ORT_INVALID_GRAPH;
    case FRL_UNSUPPORTED:
        return ORT_NOT_IMPLEMENTED;
    case FRL_IO_ERROR:
        return ORT_NO_SUCHFILE;
    default:
        return ORT_FAIL;
    }
}

OrtStatus *ort_status_of(const char *function, OrtErrorCode code)
{
    const char prefix[] = "ort_";

    if (strncmp(function, prefix, strlen(prefix)) == 0)
        function += strlen(prefix);
    error_prefix("%s", function);
    return ort_CreateStatus(code, frl_last_error());
}

SLOT(OrtErrorCode, GetErrorCode, const OrtStatus *status)
{
    FRL_PINNED(status) *own = NULL;

    if (!status || status == CONSTANT(CONSTANT_OUT_OF_MEMORY))
        return status ? ORT_FAIL : ORT_OK;
    return handle_pin(&ort_status_kind, id_of(status), &own) == FRL_OK ? own->code
                                                                       : ORT_INVALID_ARGUMENT;
}

SLOT(const char *, GetErrorMessage, const OrtStatus *status)
{
    FRL_PINNED(status) *own = NULL;

    if (!status || status == CONSTANT(CONSTANT_OUT_OF_MEMORY))
        return status ? "out of memory" : "";
    return handle_pin(&ort_status_kind, id_of(status), &own) == FRL_OK
               ? own->message
               : "this OrtStatus has been released, or is not one";
}
