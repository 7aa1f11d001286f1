/* Making predictors, and who may use their workspace. */
#include "api/predictor.h"

/* `user` is 0, or the process generation shifted left by one, with TRIMMING if it is not a run. */
enum {
    TRIMMING = 1
};

const struct handle_kind predictor_kind = {.name = "predictor", .tag = TAG_PREDICTOR};

static void predictor_destroy(struct object *object)
{
    struct predictor *predictor = (struct predictor *)object;

    /* Still in use means by a thread that a fork left behind, in the middle of who knows what. */
    if (predictor->user == 0)
        workspace_clear(&predictor->workspace, predictor->model->device);
    state_free(predictor->state);
    object_drop(predictor->model);
    memory_free(predictor);
}

static frl_status create(struct model *model, frl_predictor *out)
{
    FRL_AUTO(predictor) *predictor = NULL;

    FRL_CHECK(!model->options.describe_only, FRL_INVALID_ARGUMENT,
              "the model was loaded with describe_only, and cannot run");
    FRL_TRY(MEMORY_NEW(predictor, 1));
    object_init(&predictor->object, predictor_destroy);
    predictor->model = object_retain(model);
    return handle_create(&predictor_kind, predictor, &out->id);
}

frl_status frl_predictor_create(frl_model model, frl_predictor *out)
{
    FRL_PINNED(model) *own = NULL;

    FRL_REQUIRE(out);
    FRL_TRY(handle_pin(&model_kind, model.id, &own));
    return create(own, out);
}

frl_status frl_predictor_clone(frl_predictor source, frl_predictor *out)
{
    FRL_PINNED(predictor) *own = NULL;

    FRL_REQUIRE(out);
    FRL_TRY(handle_pin(&predictor_kind, source.id, &own));
    return create(own->model, out);
}

frl_status frl_predictor_release(frl_predictor predictor)
{
    return handle_release(&predictor_kind, predictor.id);
}

frl_status frl_predictor_cancel(frl_predictor predictor)
{
    FRL_PINNED(predictor) *own = NULL;

    FRL_TRY(handle_pin(&predictor_kind, predictor.id, &own));
    own->cancellations++;
    return FRL_OK;
}

static bool try_occupy(struct predictor *predictor, uint32_t purpose)
{
    uint32_t generation = process_generation();

    for (;;) {
        uint32_t user = atomic_load_explicit(&predictor->user, memory_order_relaxed);

        if (user == generation << 1)
            return false;
        /* A trim is brief, and must not make a run fail. */
        if (user == (generation << 1 | TRIMMING)) {
            word_wait(&predictor->user, user, NO_DEADLINE);
        } else if (atomic_compare_exchange_weak(&predictor->user, &user,
                                                generation << 1 | purpose)) {
            if (user != 0)
                predictor->workspace = (struct workspace){0};
            return true;
        }
    }
}

frl_status predictor_occupy(struct predictor *predictor, struct predictor **out)
{
    FRL_CHECK(try_occupy(predictor, 0), FRL_BUSY,
              "the predictor is running. Give each thread its own clone");
    *out = predictor;
    return FRL_OK;
}

static void clear_workspace(struct predictor *predictor)
{
    predictor->owes_trim = false;
    workspace_clear(&predictor->workspace, predictor->model->device);
}

void predictor_vacate(struct predictor **occupied)
{
    struct predictor *predictor = *occupied;

    if (!predictor)
        return;
    if (atomic_load_explicit(&predictor->owes_trim, memory_order_relaxed))
        clear_workspace(predictor);
    atomic_store_explicit(&predictor->user, 0, memory_order_release);
}

static bool is_on(const struct model *model, const struct device *device)
{
    return model->device == device || model->device->whole == device;
}

static void trim_model(void *object, void *device)
{
    struct model *model = object;
    FRL_AUTO(program) *program = is_on(model, device) ? model_program(model) : NULL;

    if (program)
        program_trim(program);
}

/* The model too: its own handle may have been released. */
static void trim_predictor(void *object, void *device)
{
    struct predictor *predictor = object;

    trim_model(predictor->model, device);
    if (!is_on(predictor->model, device))
        return;
    predictor->owes_trim = true;
    if (!try_occupy(predictor, TRIMMING))
        return;
    clear_workspace(predictor);
    predictor->user = 0;
    word_wake_all(&predictor->user);
}

/* A device keeps no list of its children, so they are found through the handle table. */
void device_trim(void *device)
{
    handle_visit(&model_kind, trim_model, device);
    handle_visit(&predictor_kind, trim_predictor, device);
}

frl_status frl_device_trim(frl_device device)
{
    FRL_AUTO(device) *own = NULL;

    FRL_TRY(device_retain(device, &own));
    device_trim(own);
    return FRL_OK;
}
