/* The core's functions that have state, as a table. Its name holds the version, so that the dynamic
 * linker refuses a library that was built with another core. */
#ifndef FRL_EXTENSION_TABLE_H
#define FRL_EXTENSION_TABLE_H

#include "extension/models.h"

/* clang-format off */
#define EXTENSION_FUNCTIONS(ROW) \
    ROW(void *, memory_alloc, (size_t a), (a)) \
    ROW(void *, memory_alloc_passing, (size_t a), (a)) \
    ROW(void *, memory_zeroed, (size_t a, size_t b), (a, b)) \
    ROW(void, memory_free, (void *a), (a)) \
    ROW(frl_status, budget_open, (uint64_t a, struct budget **b), (a, b)) \
    ROW(void, budget_close, (struct budget *a), (a)) \
    ROW(struct budget *, budget_enter, (struct budget *a), (a)) \
    ROW(struct budget_figures, budget_figures, (const struct budget *a), (a)) \
    ROW(struct refusal, memory_take_refusal, (void), ()) \
    ROW(frl_status, device_open_part, (frl_device a, uint64_t b, frl_device *c), (a, b, c)) \
    ROW(frl_status, predictor_count_bytes, (frl_predictor a, bool b, uint64_t *c), (a, b, c)) \
    ROW(frl_status, tensor_share, (frl_tensor a, frl_tensor *b), (a, b)) \
    ROW(frl_status, handle_create, (const struct handle_kind *a, void *b, uint64_t *c), (a, b, c)) \
    ROW(frl_status, handle_pin, (const struct handle_kind *a, uint64_t b, void *c), (a, b, c)) \
    ROW(frl_status, handle_retain, (const struct handle_kind *a, uint64_t b, void *c), (a, b, c)) \
    ROW(frl_status, handle_release, (const struct handle_kind *a, uint64_t b), (a, b)) \
    ROW(uint64_t, handle_id, (const void *a), (a)) \
    ROW(void, handle_unpin, (void *a), (a)) \
    ROW(void, handle_visit, (const struct handle_kind *a, void (*b)(void *, void *), void *c), (a, b, c)) \
    ROW(pthread_mutex_t *, lock_acquire, (const void *a), (a)) \
    ROW(uint32_t, process_generation, (void), ()) \
    ROW(int64_t, clock_now, (void), ()) \
    ROW(int64_t, deadline_after, (double a), (a)) \
    ROW(bool, word_wait, (_Atomic uint32_t *a, uint32_t b, int64_t c), (a, b, c)) \
    ROW(void, word_wake_all, (_Atomic uint32_t *a), (a)) \
    ROW(struct mutex *, mutex_lock, (struct mutex *a), (a)) \
    ROW(void, mutex_unlock, (struct mutex **a), (a)) \
    ROW(frl_status, thread_start, (const char *a, void *(*b)(void *), void *c, pthread_t *d), (a, b, c, d)) \
    ROW(frl_status, error_restore, (const struct saved_error *a, frl_status b), (a, b)) \
    ROW(bool, fault_fires, (enum fault_kind a), (a)) \
    ROW(frl_status, model_from_formula, (frl_device a, const struct formula *b, frl_model *c), (a, b, c)) \
    ROW(frl_status, model_load_adapted, (frl_device a, const frl_model_parts *b, const struct adapter *c, size_t d, frl_model *e), (a, b, c, d, e)) \
    ROW(frl_status, model_infer, (frl_model a, const struct view *b, struct view *c), (a, b, c)) \
    ROW(frl_status, predictor_run_model, (frl_predictor a, frl_model b, const frl_tensor *c, size_t d, frl_tensor *e, size_t f), (a, b, c, d, e, f))

#define EXTENSION_PRINTERS(ROW) ROW(error_record) ROW(error_prefix) ROW(error_from_errno) ROW(log_notice)
/* clang-format on */

#define EXTENSION_FIELD(name) __typeof__(name) *name; /* NOLINT: a declarator */
#define EXTENSION_FUNCTION_FIELD(result, name, parameters, arguments) EXTENSION_FIELD(name)

struct extension_table {
    EXTENSION_FUNCTIONS(EXTENSION_FUNCTION_FIELD)
    EXTENSION_PRINTERS(EXTENSION_FIELD)
};

#define EXTENSION_PASTE(major, minor, patch) frl_private_##major##_##minor##_##patch
#define EXTENSION_NAME(major, minor, patch) EXTENSION_PASTE(major, minor, patch)
#define EXTENSION_TABLE EXTENSION_NAME(FRL_VERSION_MAJOR, FRL_VERSION_MINOR, FRL_VERSION_PATCH)

FRL_API extern const struct extension_table EXTENSION_TABLE;

#endif
