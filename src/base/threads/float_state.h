/* The floating-point mode in which kernels run, whatever the host has set. */
#ifndef FRL_BASE_THREADS_FLOAT_STATE_H
#define FRL_BASE_THREADS_FLOAT_STATE_H

#include <stdint.h>

/* Round to nearest, no traps, and denormals as zero: they would slow a product many times over.
 * float_state_enter returns the caller's mode and flags, for float_state_leave. */
struct float_state {
    uint64_t control;
    uint64_t flags;
};

#if defined(__x86_64__)

static inline struct float_state float_state_enter(void)
{
    enum {
        ALL_MASKED = 0x1F80,
        FLUSH_TO_ZERO = 0x8000,
        DENORMALS_ARE_ZERO = 0x40
    };
    struct float_state previous = {__builtin_ia32_stmxcsr(), 0};

    __builtin_ia32_ldmxcsr(ALL_MASKED | FLUSH_TO_ZERO | DENORMALS_ARE_ZERO);
    return previous;
}

static inline void float_state_leave(const struct float_state *previous)
{
    __builtin_ia32_ldmxcsr((unsigned)previous->control);
}

#elif defined(__aarch64__)

static inline struct float_state float_state_enter(void)
{
    const uint64_t flush_to_zero = 1 << 24;
    struct float_state previous;

    __asm__ volatile("mrs %0, fpcr\n\tmrs %1, fpsr" : "=r"(previous.control), "=r"(previous.flags));
    __asm__ volatile("msr fpcr, %0" : : "r"(flush_to_zero));
    return previous;
}

static inline void float_state_leave(const struct float_state *previous)
{
    __asm__ volatile("msr fpcr, %0\n\tmsr fpsr, %1"
                     :
                     : "r"(previous->control), "r"(previous->flags));
}

#else
#error "Ferrule runs on x86-64 and AArch64"
#endif

static inline void float_state_reenter(const struct float_state *const *host)
{
    float_state_enter();
}

/* Goes back to the host's mode, for a callback. */
#define HOST_FLOAT_STATE_SCOPE(state)                                                        \
    __attribute__((cleanup(float_state_reenter))) const struct float_state *callers_state_ = \
        (state);                                                                             \
    float_state_leave(callers_state_)

/* Its variable, host_float_state_, holds the caller's state. */
#define FLOAT_STATE_SCOPE                                                                      \
    __attribute__((cleanup(float_state_leave), unused)) struct float_state host_float_state_ = \
        float_state_enter()

#endif
