/* What the function of every slot needs. It gives an OrtStatus, and the functions below it give a
 * frl_status. */
#ifndef FRL_COMPAT_ONNXRUNTIME_CALLS_H
#define FRL_COMPAT_ONNXRUNTIME_CALLS_H

#include "compat/handles.h"
#include "compat/onnxruntime/abi.h"

/* Begins the function of a slot that slots.h marks as OWN. */
#define SLOT(result, name, ...)     \
    result ort_##name(__VA_ARGS__); \
    result ort_##name(__VA_ARGS__)
#define CALL(name, ...) SLOT(OrtStatus *, name, __VA_ARGS__)

/* The release that the layer says that it is. Bindings refuse one that is older than their own. */
#define ORT_VERSION "1.32.0"

enum {
    MOST_AXES = 16
};

/* What a program borrows and never releases has a fixed pointer. Its tag is that of no handle. */
enum constant {
    CONSTANT_OUT_OF_MEMORY,
    CONSTANT_DEVICE_MEMORY,
    CONSTANT_ARENA_MEMORY,
    CONSTANT_CPU,
    CONSTANT_NO_PAIRS
};

#define CONSTANT(constant) ((void *)(UINT64_C(0x4F52540000000000) + 16 * (uint64_t)(constant)))

extern const struct handle_kind ort_status_kind, ort_environment_kind, ort_session_options_kind,
    ort_run_options_kind, ort_threading_options_kind, ort_cuda_options_kind, ort_pairs_kind,
    ort_metadata_kind, ort_token_kind, ort_memory_info_kind, ort_type_kind, ort_value_info_kind,
    ort_value_kind, ort_session_kind, ort_binding_kind;

/* ---- table.c ---- */

extern const struct side_tables {
    const void *editor, *compiler, *interop;
} ort_side_tables;

/* ---- status.c ---- */

/* This thread's last error, as the failure of `function`. Never NULL. */
OrtStatus *ort_status_of(const char *function, OrtErrorCode code) __attribute__((cold));
OrtErrorCode ort_code_of(frl_status status);

static inline OrtStatus *ort_report(const char *function, frl_status status)
{
    return status == FRL_OK ? NULL : ort_status_of(function, ort_code_of(status));
}

#define REPORT(status) ort_report(__func__, status)

#define ORT_TRY(call)                       \
    do {                                    \
        OrtStatus *failure_ = REPORT(call); \
        if (failure_)                       \
            return failure_;                \
    } while (0)

#define ORT_CHECK(condition, ...) \
    ORT_TRY((condition) ? FRL_OK : FRL_FAIL(FRL_INVALID_ARGUMENT, __VA_ARGS__))
#define ORT_REQUIRE(pointer) ORT_CHECK(pointer, "`%s` is NULL", #pointer)

/* Declares `struct type *name`, pinned from a program's pointer. */
#define ORT_PIN_AS(type, kind, name, pointer) \
    FRL_PINNED(type) *(name) = NULL;          \
    ORT_TRY(handle_pin(&ort_##kind##_kind, id_of(pointer), &(name)))
#define ORT_PIN(type, name, pointer) ORT_PIN_AS(type, type, name, pointer)

/* Gives `object` its handle, and writes that to the program's pointer at `out`. */
frl_status ort_publish(const struct handle_kind *kind, void *object, void *out);

/* ---- settings.c ---- */

/* Points `*out` at a terminated copy, for memory_free. */
frl_status ort_copy_text(frl_string text, char **out);

static inline frl_string string_of(const char *text)
{
    return (frl_string){text, __builtin_strlen(text)};
}

/* ---- memory.c ---- */

frl_status ort_allocate(OrtAllocator *allocator, size_t count, size_t size, void *out);

/* A terminated copy of `text` from the program's allocator. */
frl_status ort_give_text(OrtAllocator *allocator, const char *text, char **out);

/* Refuses memory that the host cannot address; else gives the constant that stands for it. */
frl_status ort_host_memory(const OrtMemoryInfo *info, const OrtMemoryInfo **out);

#endif
