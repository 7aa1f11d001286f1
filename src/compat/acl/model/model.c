/* Loading and unloading models. An id is never given twice, so a stale one finds nothing. */
#include "compat/acl/model/model.h"
#include "compat/acl/compiler/load.h"

/* Programs pass the sizes that they are told to aclrtMalloc, which refuses 0. */
enum {
    TOKEN_SIZE = 64
};

/* Under the lock of its address. */
static struct {
    struct acl_model *first;
    uint32_t last_id;
} models;

static void model_destroy(struct object *object)
{
    struct acl_model *model = (struct acl_model *)object;

    frl_predictor_release(model->predictor);
    object_drop(model->signature);
    object_drop(model->device);
    memory_free(model);
}

static uint32_t enter(struct acl_model *model)
{
    LOCK_SCOPE(&models);

    model->id = ++models.last_id;
    model->next = models.first;
    models.first = object_retain(model);
    return model->id;
}

/* Leaves `core` for the caller to release. */
static frl_status assemble(struct acl_model *model, const frl_model_parts *parts, frl_model *core)
{
    FRL_TRY(acl_load_as_compiled(model->device->core, parts, core, &model->signature));
    FRL_TRY(frl_predictor_create(*core, &model->predictor));
    return acl_signature_finish(model->signature, *core, model->predictor);
}

static frl_status prepare(struct acl_model *model, const frl_model_parts *parts)
{
    frl_model core = {0};
    const frl_status status = assemble(model, parts, &core);

    frl_model_release(core);
    return status;
}

static aclError load(frl_model_parts parts, uint32_t *modelId)
{
    FRL_AUTO(context) *context = NULL;
    FRL_AUTO(acl_model) *model = NULL;

    ACL_REQUIRE(modelId);
    ACL_TRY(acl_current_context(&context));
    ACL_TRY_CORE(MEMORY_NEW(model, 1));
    object_init(&model->object, model_destroy);
    model->device = object_retain(context->device);
    ACL_TRY_CORE(prepare(model, &parts));
    *modelId = enter(model);
    return ACL_SUCCESS;
}

static frl_model_parts in_file(const char *path)
{
    return (frl_model_parts){sizeof(frl_model_parts), .graph_path = path};
}

static frl_model_parts in_memory(const void *model, size_t size)
{
    return (frl_model_parts){sizeof(frl_model_parts), .graph = model, .graph_size = size};
}

aclError aclmdlLoadFromFile(const char *path, uint32_t *modelId)
{
    ACL_REQUIRE(path);
    return load(in_file(path), modelId);
}

aclError aclmdlLoadFromMem(const void *model, size_t size, uint32_t *modelId)
{
    ACL_REQUIRE(model);
    return load(in_memory(model, size), modelId);
}

aclError aclmdlLoadFromFileWithMem(const char *path, uint32_t *modelId, void *workPtr,
                                   size_t workSize, void *weightPtr, size_t weightSize)
{
    return aclmdlLoadFromFile(path, modelId);
}

aclError aclmdlLoadFromMemWithMem(const void *model, size_t size, uint32_t *modelId, void *workPtr,
                                  size_t workSize, void *weightPtr, size_t weightSize)
{
    return aclmdlLoadFromMem(model, size, modelId);
}

static aclError query_size(frl_model_parts parts, size_t *workSize, size_t *weightSize)
{
    ACL_REQUIRE(workSize);
    ACL_REQUIRE(weightSize);
    ACL_TRY_CORE(acl_check_model(parts));
    *workSize = *weightSize = TOKEN_SIZE;
    return ACL_SUCCESS;
}

aclError aclmdlQuerySize(const char *path, size_t *workSize, size_t *weightSize)
{
    ACL_REQUIRE(path);
    return query_size(in_file(path), workSize, weightSize);
}

aclError aclmdlQuerySizeFromMem(const void *model, size_t size, size_t *workSize,
                                size_t *weightSize)
{
    ACL_REQUIRE(model);
    return query_size(in_memory(model, size), workSize, weightSize);
}

/* Gives a reference: the list's own, if it `removes` the model. */
static aclError find(uint32_t id, bool removes, struct acl_model **out)
{
    LOCK_SCOPE(&models);
    struct acl_model **link = &models.first;

    while (*link && (*link)->id != id)
        link = &(*link)->next;
    ACL_CHECK(*link, ACL_ERROR_INVALID_MODEL_ID, "no model %" PRIu32 " is loaded", id);
    *out = removes ? *link : object_retain(*link);
    if (removes)
        *link = (*link)->next;
    return ACL_SUCCESS;
}

aclError acl_model_retain(uint32_t id, struct acl_model **out)
{
    return find(id, false, out);
}

aclError aclmdlUnload(uint32_t modelId)
{
    FRL_AUTO(acl_model) *model = NULL;

    return find(modelId, true, &model);
}

static struct acl_model *take_all(void)
{
    LOCK_SCOPE(&models);

    return FRL_MOVE(models.first);
}

void acl_release_models(void)
{
    for (struct acl_model *next = take_all(); next;) {
        FRL_AUTO(acl_model) *model = next;

        next = model->next;
        frl_predictor_cancel(model->predictor);
    }
}
