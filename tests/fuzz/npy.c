/* A libFuzzer target: any bytes as a .npy file, under a memory limit. What loads is read in full.
 */
#include <stdlib.h>

#include "tensor/npy/npy.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static frl_status load_and_copy(const uint8_t *data, size_t size, struct budget *budget)
{
    BUDGET_SCOPE(budget);
    FRL_AUTO(source) *source = NULL;
    FRL_AUTO(tensor) *tensor = NULL;
    FRL_AUTO(tensor) *copy = NULL;

    FRL_TRY(source_wrap("the array", data, size, &source));
    FRL_TRY(npy_read(source, &tensor));
    return tensor_clone(tensor, NULL, &copy);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct budget *budget = NULL;

    if (budget_open(4 << 20, &budget) != FRL_OK ||
        load_and_copy(data, size, budget) == FRL_INTERNAL)
        abort();
    budget_close(budget);
    if (memory_live_blocks() != 0)
        abort();
    return 0;
}
