/* The memory of outputs that grow from run to run. A caller who feeds presents back as pasts frees
 * tens of megabytes for each token and asks for a little more, and the system would clear all those
 * pages again. So a predictor lends such outputs their memory, and uses it again once it is back.
 */
#include "run/run.h"

enum {
    /* One is the past, while the other is written. */
    LOANS_FOR_EACH_OUTPUT = 2
};

void loans_clear(struct loans *loans)
{
    for (size_t i = 0; i < loans->count; i++)
        object_drop(loans->blocks[i]);
    memory_free(loans->blocks);
    *loans = (struct loans){0};
}

static bool is_back(const struct tensor *block)
{
    return !block || atomic_load_explicit(&block->object.references, memory_order_acquire) == 1;
}

frl_status loans_lend(struct loans *loans, size_t output, size_t output_count,
                      const struct view *type, struct tensor **out)
{
    const int64_t bytes = (int64_t)view_bytes(type), roomy = bytes + bytes / 8;

    if (loans->count < LOANS_FOR_EACH_OUTPUT * output_count) {
        loans_clear(loans);
        FRL_TRY(MEMORY_NEW(loans->blocks, LOANS_FOR_EACH_OUTPUT * output_count));
        loans->count = LOANS_FOR_EACH_OUTPUT * output_count;
    }
    struct tensor **pair = loans->blocks + LOANS_FOR_EACH_OUTPUT * output, *older = pair[0];

    /* The one that is lent now goes last. If neither is back, the older is left to the caller. */
    if (is_back(older) || !is_back(pair[1])) {
        pair[0] = pair[1];
        pair[1] = older;
    }
    const int64_t size = pair[1] && is_back(pair[1]) ? pair[1]->view.shape.dims[0] : 0;

    if (size < bytes || size > 2 * roomy) {
        object_drop(FRL_MOVE(pair[1]));
        if (!budget_is_ample((size_t)roomy))
            return tensor_create_passing(type->dtype, &type->shape, out);
        FRL_TRY(tensor_create_passing(FRL_UINT8, &(struct shape){1, {roomy}}, &pair[1]));
    }
    FRL_TRY(tensor_borrow(&(struct view){type->dtype, type->shape, pair[1]->view.data}, NULL,
                          &pair[1]->object, out));
    (*out)->storage = STORAGE_LENT;
    return FRL_OK;
}
