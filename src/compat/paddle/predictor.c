/* Predictors. A clone shares the loaded model, and nobody keeps a list of clones. */
#include <string.h>

#include "compat/paddle/predictor.h"

const struct handle_kind pd_predictor_kind = {.name = "predictor", .tag = TAG_PADDLE_PREDICTOR};

static void release_tensors(frl_tensor *tensors, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        frl_tensor_release(tensors[i]);
        tensors[i].id = 0;
    }
}

/* The inputs too, which a child of fork inherits from a run that was under way. */
static void forget_run(struct pd_predictor *predictor)
{
    release_tensors(predictor->inputs,
                    predictor->loaded->inputs.total + predictor->loaded->outputs.total);
    for (size_t i = 0; i < predictor->loaded->outputs.count; i++)
        PD_TwoDimArraySizeDestroy(FRL_MOVE(predictor->results[i].offsets));
}

static void predictor_destroy(struct object *object)
{
    struct pd_predictor *predictor = (struct pd_predictor *)object;

    if (predictor->outputs)
        forget_run(predictor);
    for (size_t i = 0; predictor->feeds && i < predictor->loaded->inputs.count; i++) {
        memory_free(predictor->feeds[i].buffer);
        PD_TwoDimArraySizeDestroy(predictor->feeds[i].offsets);
    }
    memory_free(predictor->feeds);
    memory_free(predictor->inputs);
    frl_predictor_release(predictor->core);
    object_drop(predictor->loaded);
    memory_free(predictor);
}

static frl_status create(struct loaded *loaded, uint64_t *out)
{
    FRL_AUTO(pd_predictor) *predictor = NULL;

    FRL_TRY(MEMORY_NEW(predictor, 1));
    object_init(&predictor->object, predictor_destroy);
    predictor->loaded = object_retain(loaded);
    FRL_TRY(MEMORY_NEW(predictor->feeds, loaded->inputs.count + loaded->outputs.count));
    FRL_TRY(MEMORY_NEW(predictor->inputs, loaded->inputs.total + loaded->outputs.total));
    predictor->results = predictor->feeds + loaded->inputs.count;
    predictor->outputs = predictor->inputs + loaded->inputs.total;
    FRL_TRY(frl_predictor_create(loaded->model, &predictor->core));
    return handle_create(&pd_predictor_kind, predictor, out);
}

frl_status pd_loaded_of(PD_Predictor *predictor, struct loaded **out)
{
    FRL_PINNED(pd_predictor) *own = NULL;

    FRL_TRY(handle_pin(&pd_predictor_kind, id_of(predictor), &own));
    *out = object_retain(own->loaded);
    return FRL_OK;
}

PD_Predictor *PD_PredictorCreate(PD_Config *config)
{
    FRL_AUTO(loaded) *loaded = NULL;
    uint64_t id = 0;

    if (REPORT(pd_load(config, &loaded)))
        REPORT(create(loaded, &id));
    return pointer_of(id);
}

PD_Predictor *PD_PredictorClone(PD_Predictor *predictor)
{
    FRL_AUTO(loaded) *loaded = NULL;
    uint64_t id = 0;

    if (REPORT(pd_loaded_of(predictor, &loaded)))
        REPORT(create(loaded, &id));
    return pointer_of(id);
}

void PD_PredictorDestroy(PD_Predictor *predictor)
{
    REPORT(handle_release(&pd_predictor_kind, id_of(predictor)));
}

size_t slot_bytes(const struct slot *slot, frl_dtype dtype)
{
    size_t bytes = frl_dtype_size(dtype);

    for (size_t axis = 0; axis < slot->rank; axis++) {
        if (__builtin_mul_overflow(bytes, slot->shape[axis], &bytes))
            return SIZE_MAX;
    }
    return slot->is_shaped ? bytes : SIZE_MAX;
}

static frl_status feed_input(struct pd_predictor *own, size_t index)
{
    const struct slot *feed = &own->feeds[index];
    frl_value_info info;

    FRL_TRY(pd_describe(own->loaded, true, index, &info));
    FRL_CHECK(slot_bytes(feed, info.dtype) <= feed->written, FRL_INVALID_ARGUMENT,
              "the input \"%s\" is not set: it needs a shape, and then data of that size",
              info.name);
    FRL_TRY(offsets_feed(own, index), "the sequence offsets (LoD) of \"%s\"", info.name);
    return frl_tensor_wrap(info.dtype, feed->shape, feed->rank, slot_data(feed),
                           &own->inputs[index]);
}

/* Lent memory gets a copy, since a program may lend more than this run's result needs. */
static frl_status fetch_output(struct pd_predictor *own, size_t index)
{
    const struct slot *result = &own->results[index];
    frl_tensor_info made = FRL_SIZED(frl_tensor_info);
    frl_value_info port;

    FRL_TRY(frl_tensor_get_info(own->outputs[index], &made));
    if (result->lent) {
        const size_t bytes = made.count * frl_dtype_size(made.dtype);

        FRL_TRY(pd_describe(own->loaded, false, index, &port));
        FRL_CHECK(made.kind == FRL_KIND_DENSE && bytes <= result->written, FRL_INVALID_ARGUMENT,
                  "the output \"%s\" has %zu bytes, but the memory shared with it has %zu",
                  port.name, bytes, result->written);
        if (bytes > 0)
            memcpy(result->lent, made.data, bytes);
    }
    return offsets_fetch(own, index, &made);
}

static frl_status run_feeds(struct pd_predictor *own)
{
    const struct loaded *loaded = own->loaded;

    for (size_t i = 0; i < loaded->inputs.count; i++)
        FRL_TRY(feed_input(own, i));
    FRL_TRY(frl_predictor_run(own->core, own->inputs, loaded->inputs.total, own->outputs,
                              loaded->outputs.total));
    for (size_t i = 0; i < loaded->outputs.count; i++)
        FRL_TRY(fetch_output(own, i));
    return FRL_OK;
}

static frl_status run(PD_Predictor *predictor)
{
    FRL_PINNED(pd_predictor) *own = NULL;

    FRL_TRY(handle_pin(&pd_predictor_kind, id_of(predictor), &own));
    MUTEX_SCOPE(&own->mutex);
    forget_run(own);
    const frl_status status = run_feeds(own);

    release_tensors(own->inputs, own->loaded->inputs.total);
    if (status != FRL_OK)
        forget_run(own);
    return status;
}

PD_Bool PD_PredictorRun(PD_Predictor *predictor)
{
    return (PD_Bool)REPORT(run(predictor));
}

static frl_status shrink(PD_Predictor *predictor, uint64_t *freed)
{
    FRL_AUTO(loaded) *loaded = NULL;
    frl_memory_info before = FRL_SIZED(frl_memory_info), after = before;

    FRL_TRY(pd_loaded_of(predictor, &loaded));
    FRL_TRY(frl_device_get_memory(loaded->device, &before));
    FRL_TRY(frl_device_trim(loaded->device));
    FRL_TRY(frl_device_get_memory(loaded->device, &after));
    *freed = (uint64_t)max64(
        (int64_t)(before.host_bytes + before.device_bytes - after.host_bytes - after.device_bytes),
        0);
    return FRL_OK;
}

uint64_t PD_PredictorTryShrinkMemory(PD_Predictor *predictor)
{
    uint64_t freed = 0;

    REPORT(shrink(predictor, &freed));
    return freed;
}

/* Programs call it after every run, and a trim would have each run planned anew. */
void PD_PredictorClearIntermediateTensor(PD_Predictor *predictor)
{
    FRL_AUTO(loaded) *loaded = NULL;

    REPORT(pd_loaded_of(predictor, &loaded));
}
