/* Finding a wrong number: comparing tensors, and checking a run against the reference kernels. */
#ifndef FERRULE_CHECK_H
#define FERRULE_CHECK_H

#include <ferrule/tensor.h>

typedef struct frl_comparison {
    size_t size;
    bool differs; /* by more than the tolerance */
    /* The largest difference of an element, as a share of the largest finite one that is expected.
     * It is infinite where only one of the two is NaN or infinite, or where strings differ. */
    double error;
    double tolerance;
    uint64_t count, differing_count; /* of elements */
    /* The row-major position of the worst, and its two values. */
    uint64_t worst_index;
    double worst_actual, worst_expected;
    uint64_t nan_count, infinity_count; /* among the actual elements */
} frl_comparison;

/* For two dense tensors of one shape. Their types may differ, and integers must be equal. A
 * `tolerance` of 0 is 1e-3, or 3e-2 if either has floats of 16 bits or fewer. */
FRL_API frl_status frl_tensor_compare(frl_tensor actual, frl_tensor expected, double tolerance,
                                      frl_comparison *out);

/* One value of the file, in a checked run. Its pointers are good during the callback. */
typedef struct frl_checked_value {
    size_t size;
    const char *name;
    const char *node, *op; /* that make it in the file; "" for an input */
    const char *shape;     /* as "[1,1000]" */
    /* The step that computed it in the run, as a profile names it. Both are "" for a value that
     * the run never had, as within a fusion: of such a one, only the counts of NaN and infinity
     * tell anything. */
    const char *step, *kernel;
    /* Against the reference kernels, on the inputs that the step really got. */
    const frl_comparison *comparison;
} frl_checked_value;

#endif
