/* Plain test programs, which need no test library: PROGRAM [DEVICE [CASE]].
 *
 * Each case runs in a process of its own, in an empty folder, under a time limit. When it returns,
 * no handle, block or thread of the library may be left.
 */
#ifndef TESTS_SUPPORT_HARNESS_H
#define TESTS_SUPPORT_HARNESS_H

#include <pthread.h>
#include <stdatomic.h>
#include <sys/types.h>

#include "base/arithmetic.h"
#include "support/probe.h"

#define CHECK(condition) ((condition) ? (void)0 : check_failed(__FILE__, __LINE__, #condition))
#define CHECK_STATUS(call, wanted) check_status(call, wanted, "", __FILE__, __LINE__)
#define CHECK_OK(call) CHECK_STATUS(call, FRL_OK)
/* The message must hold `words`. */
#define CHECK_FAILS(call, wanted, words) check_status(call, wanted, words, __FILE__, __LINE__)
/* For what another thread is about to make true. The case's time limit ends a wait in vain. */
#define AWAIT(condition) \
    while (!(condition)) \
    sleep_seconds(1e-4)

_Noreturn void check_failed(const char *file, int line, const char *what);
void check_status(frl_status status, frl_status wanted, const char *words, const char *file,
                  int line);

/* Ends the case as neither passed nor failed. */
_Noreturn void skip(const char *reason);

struct test_case {
    const char *name;
    void (*body)(void);
};

/* clang-format off */
#define CASE(function) {#function, function}
/* clang-format on */

#define RUN_CASES(...)                                         \
    int main(int argc, char **argv)                            \
    {                                                          \
        static const struct test_case cases[] = {__VA_ARGS__}; \
        return run_cases(argc, argv, cases, COUNT_OF(cases));  \
    }

int run_cases(int argc, char **argv, const struct test_case *cases, size_t count);

/* The device that the program was given, with three threads. */
extern const char *device_name;
frl_device open_device(void);
bool on_gpu(void);

/* Runs `body` in a forked child, under the time limit. The child ends with _exit(0). */
pid_t start_child(void (*body)(void));
void finish_child(pid_t child);

pthread_t start_thread(void *(*body)(void *), void *argument);
void join_thread(pthread_t thread);
void sleep_seconds(double seconds);

/* Holds threads in a callback, so that a test can act at that very point. */
struct gate {
    atomic_int arrivals;
    atomic_bool open;
};

void gate_pass(struct gate *gate);

/* These two pass the gate that is their context. */
void gate_in_run(void *gate, const frl_profile_step *step);
void gate_in_stream(void *gate, frl_status status);

/* Below `bound`. */
static inline uint64_t random_below(uint64_t *state, uint64_t bound)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (*state >> 24) % bound;
}

#endif
