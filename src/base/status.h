/* Failing: each thread's last error message, and the macros that return early with one. */
#ifndef FRL_BASE_STATUS_H
#define FRL_BASE_STATUS_H

#include <ferrule/library.h>

#include <inttypes.h>

#define FRL_PRINTF(index, first) __attribute__((format(printf, index, first)))

enum {
    ERROR_CAPACITY = 2048
};

/* Sets this thread's message. Control characters and bad UTF-8 are escaped, so a name from a file
 * cannot forge a log line. The arguments may include frl_last_error(). */
void error_record(const char *format, ...) FRL_PRINTF(1, 2) __attribute__((cold));

/* Puts "context: " before this thread's message. */
void error_prefix(const char *format, ...) FRL_PRINTF(1, 2) __attribute__((cold));

/* Records "what: the reason for errno `code`" and returns the fitting status. */
frl_status error_from_errno(int code, const char *format, ...) FRL_PRINTF(2, 3);

/* An error that is kept while other calls are made, or carried to another thread. */
struct saved_error {
    char message[ERROR_CAPACITY];
    int error_number; /* errno, if a system call was the cause */
};

static inline void error_save(struct saved_error *out)
{
    const char *message = frl_last_error();

    __builtin_memcpy(out->message, message, __builtin_strlen(message) + 1);
    out->error_number = frl_last_errno();
}

/* Unless `status` is FRL_OK, makes `error` this thread's last. Returns `status`. */
frl_status error_restore(const struct saved_error *error, frl_status status);

/* An expression: records the message and yields `status`. */
#define FRL_FAIL(status, ...) (error_record(__VA_ARGS__), (status))

#define FRL_CHECK(condition, status, ...)         \
    do {                                          \
        if (__builtin_expect(!(condition), 0))    \
            return FRL_FAIL(status, __VA_ARGS__); \
    } while (0)

/* Returns the failure of `call`, with an optional printf-style context put before its message. */
#define FRL_TRY(call, ...)                                \
    do {                                                  \
        frl_status try_status_ = (call);                  \
        if (__builtin_expect(try_status_ != FRL_OK, 0)) { \
            __VA_OPT__(error_prefix(__VA_ARGS__);)        \
            return try_status_;                           \
        }                                                 \
    } while (0)

#define FRL_REQUIRE(pointer) \
    FRL_CHECK((pointer) != NULL, FRL_INVALID_ARGUMENT, "%s: `%s` is NULL", __func__, #pointer)

#endif
