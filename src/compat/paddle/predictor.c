/* Predictors. A clone shares the loaded model, and nobody keeps a list of clones. */
#include <string.h>

#include "compat/paddle/layer.h"

const struct handle_kind pd_predictor_kind = {.name = "predictor", .tag = TAG_PADDLE_PREDICTOR};

static void release_tensors(struct pd_predictor *predictor, size_t count)
{
    for (size_t i = 0; predictor->tensors && i < count; i++) {
        frl_tensor_release(predictor->tensors[i]);
        predictor->tensors[i].id = 0;
    }
}

static void predictor_destroy(struct object *object)
{
    struct pd_predictor *predictor = (struct pd_predictor *)object;

    release_tensors(predictor, predictor->loaded->input_count + predictor->loaded->output_count);
    for (size_t i = 0; predictor->feeds && i < predictor->loaded->input_count; i++)
        memory_free(predictor->feeds[i].data);
    memory_free(predictor->feeds);
    memory_free(predictor->tensors);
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
    FRL_TRY(MEMORY_NEW(predictor->feeds, loaded->input_count));
    FRL_TRY(MEMORY_NEW(predictor->tensors, loaded->input_count + loaded->output_count));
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

size_t feed_bytes(const struct feed *feed, frl_dtype dtype)
{
    size_t bytes = frl_dtype_size(dtype);

    for (size_t axis = 0; axis < feed->rank; axis++) {
        if (__builtin_mul_overflow(bytes, feed->shape[axis], &bytes))
            return SIZE_MAX;
    }
    return feed->is_shaped ? bytes : SIZE_MAX;
}

static frl_status run_feeds(struct pd_predictor *own)
{
    const size_t count = own->loaded->input_count;

    for (size_t i = 0; i < count; i++) {
        frl_value_info info = FRL_SIZED(frl_value_info);
        const struct feed *feed = &own->feeds[i];

        FRL_TRY(frl_model_get_input(own->loaded->model, i, &info));
        FRL_CHECK(!feed->has_lod, FRL_UNSUPPORTED, LOD_REFUSAL, info.name);
        FRL_CHECK(feed_bytes(feed, info.dtype) <= feed->written, FRL_INVALID_ARGUMENT,
                  "the input \"%s\" is not set: it needs a shape, and then data of that size",
                  info.name);
        FRL_TRY(frl_tensor_wrap(info.dtype, feed->shape, feed->rank, feed->data, &own->tensors[i]));
    }
    return frl_predictor_run(own->core, own->tensors, count, own->tensors + count,
                             own->loaded->output_count);
}

static frl_status run(PD_Predictor *predictor)
{
    FRL_PINNED(pd_predictor) *own = NULL;

    FRL_TRY(handle_pin(&pd_predictor_kind, id_of(predictor), &own));
    TURN_SCOPE(&own->turn);
    release_tensors(own, own->loaded->input_count + own->loaded->output_count);
    const frl_status status = run_feeds(own);

    release_tensors(own, own->loaded->input_count);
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
