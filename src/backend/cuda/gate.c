/* The gate. NVIDIA's libraries destruct at exit and do not survive fork, so calls into them are
 * counted, and are refused from then on. */
#include <stdlib.h>
#include <time.h>

#include "backend/cuda/vendor.h"

enum {
    EXIT_PATIENCE_MILLISECONDS = 10000,
    REARMS_PER_OCCASION = 64
};

static _Atomic int passes;
static _Atomic bool shut;
/* The process generation in which CUDA was first asked for. */
static _Atomic uint32_t home_generation;
static _Thread_local int own_passes, own_contexts;
/* While the thread has a context: the mode that it had before. */
static _Thread_local CUstreamCaptureMode outer_mode;

static bool is_inherited(void)
{
    uint32_t first = 0;

    return !atomic_compare_exchange_strong(&home_generation, &first, process_generation()) &&
           first != process_generation();
}

static void shut_gate(void)
{
    if (atomic_exchange(&shut, true) || is_inherited())
        return;
    for (int waited = 0; passes > own_passes && waited < EXIT_PATIENCE_MILLISECONDS; waited++)
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

void gate_rearm(enum occasion occasion)
{
    static _Atomic int counts[OCCASION_COUNT];

    if (!shut && counts[occasion] < REARMS_PER_OCCASION) {
        counts[occasion]++;
        atexit(shut_gate);
    }
}

bool gate_try_enter(CUcontext context)
{
    if (is_inherited())
        return false;
    passes++;
    /* A call that is inside already is being waited for, and may finish. */
    if ((shut && own_passes == 0) ||
        (context && vendor.cuCtxPushCurrent(context) != CUDA_SUCCESS)) {
        passes--;
        return false;
    }
    own_passes++;
    /* In a thread's default mode, an allocation or a wait fails, and spoils the graph, while any
     * other code in the process captures one. */
    if (context && own_contexts++ == 0) {
        outer_mode = CU_STREAM_CAPTURE_MODE_RELAXED;
        vendor.cuThreadExchangeStreamCaptureMode(&outer_mode);
    }
    return true;
}

frl_status gate_enter(CUcontext context)
{
    if (gate_try_enter(context))
        return FRL_OK;
    FRL_CHECK(!is_inherited(), FRL_DEVICE_UNAVAILABLE,
              "CUDA does not survive fork, and the parent had used it. Use the CPU here, or start "
              "the process with exec or spawn");
    FRL_CHECK(!shut, FRL_DEVICE_UNAVAILABLE,
              "the process is exiting, and the CUDA libraries are shutting down");
    return FRL_FAIL(FRL_DEVICE_UNAVAILABLE,
                    "the GPU's context is gone: the driver has shut down or failed");
}

void gate_leave(CUcontext context)
{
    CUcontext popped = NULL;

    if (context && --own_contexts == 0)
        vendor.cuThreadExchangeStreamCaptureMode(&outer_mode);
    if (context)
        vendor.cuCtxPopCurrent(&popped);
    own_passes--;
    passes--;
}
