/* Releasing in every order, and at every time in a program's life. */
#include <stdlib.h>

#include "support/models.h"

enum part {
    DEVICE,
    MODEL,
    PREDICTOR,
    TENSOR,
    STREAM,
    PART_COUNT
};

enum {
    ORDER_COUNT = 120
};

/* With the default device, frl_init and frl_shutdown stand for its opening and release. */
struct parts {
    frl_device device;
    frl_model model;
    frl_predictor predictor;
    frl_tensor tensor;
    frl_stream stream;
    bool released[PART_COUNT];
};

static struct parts kept[ORDER_COUNT + 1];
static bool exiting;

/* From static_destructor.cpp: what its static object's destructor calls. */
extern void (*static_destructor_body)(void);

static struct parts make_parts(bool default_device)
{
    struct parts parts = {.device = default_device ? (frl_device){0} : open_device()};

    if (default_device)
        CHECK_OK(frl_init());
    parts.model = load_model(parts.device, versioned_model(1));
    CHECK_OK(frl_predictor_create(parts.model, &parts.predictor));
    CHECK_OK(frl_tensor_create(parts.device, FRL_FLOAT32, (int64_t[]){SHARED_ROWS, WIDTH}, 2,
                               &parts.tensor));
    CHECK_OK(frl_stream_create(parts.device, &parts.stream));
    CHECK_OK(run_versioned(parts.predictor, SHARED_ROWS, NULL));
    return parts;
}

static frl_status release(const struct parts *parts, enum part part)
{
    if (part == DEVICE && parts->device.id == 0) {
        frl_shutdown();
        return FRL_OK;
    }
    return part == DEVICE      ? frl_device_release(parts->device)
           : part == MODEL     ? frl_model_release(parts->model)
           : part == PREDICTOR ? frl_predictor_release(parts->predictor)
           : part == TENSOR    ? frl_tensor_release(parts->tensor)
                               : frl_stream_release(parts->stream);
}

/* Tells whether the call worked. Only a GPU may be gone, and only at exit. */
static bool worked(frl_status status)
{
    if (status != FRL_OK && exiting && on_gpu())
        CHECK_FAILS(status, FRL_DEVICE_UNAVAILABLE, "exiting");
    else
        CHECK_OK(status);
    return status == FRL_OK;
}

static void use_what_is_left(const struct parts *parts)
{
    const bool *gone = parts->released;
    frl_predictor predictor = parts->predictor;
    frl_tensor input = ones(SHARED_ROWS);

    if (gone[PREDICTOR] && !gone[MODEL])
        CHECK_OK(frl_predictor_create(parts->model, &predictor));
    if (!gone[PREDICTOR] || !gone[MODEL])
        worked(run_versioned(predictor, SHARED_ROWS, NULL));
    if (gone[PREDICTOR] && !gone[MODEL])
        CHECK_OK(frl_predictor_release(predictor));
    if (!gone[TENSOR] && worked(frl_tensor_copy(input, parts->tensor)))
        CHECK(holds_only(parts->tensor, 1));
    if (!gone[STREAM] && !gone[PREDICTOR] && !gone[TENSOR]) {
        frl_tensor output = parts->tensor;

        CHECK_OK(frl_predictor_run_with(predictor, &input, 1, &output, 1,
                                        RUN_OPTIONS(.stream = parts->stream)));
        if (worked(frl_stream_wait(parts->stream, FRL_FOREVER)))
            CHECK(holds_only(output, versioned_answer(1)));
    }
    CHECK_OK(frl_tensor_release(input));
}

static void release_in_order(struct parts *parts, int order)
{
    for (int left = PART_COUNT; left > 0; order /= left--) {
        enum part part = 0;

        for (int passed = 0; parts->released[part] || passed++ < order % left;)
            part++;
        use_what_is_left(parts);
        CHECK_OK(release(parts, part));
        parts->released[part] = true;
        CHECK_STATUS(release(parts, part),
                     part == DEVICE && parts->device.id == 0 ? FRL_OK : FRL_STALE_HANDLE);
    }
}

static void every_order_is_right_from_main_and_twice_is_harmless(void)
{
    for (int order = 0; order < 2 * ORDER_COUNT; order++) {
        struct parts parts = make_parts(order >= ORDER_COUNT);

        release_in_order(&parts, order % ORDER_COUNT);
        CHECK(probe_live_blocks() == 0);
    }
}

static void make_kept(void)
{
    for (size_t order = 0; order < COUNT_OF(kept); order++)
        kept[order] = make_parts(order == ORDER_COUNT);
}

static void release_kept(void)
{
    exiting = true;
    for (int order = 0; order < (int)COUNT_OF(kept); order++)
        release_in_order(&kept[order], order % ORDER_COUNT);
    CHECK(probe_live_handles() == 0 && probe_live_blocks() == 0);
}

static void every_order_is_right_from_a_handler_registered_before_first_use(void)
{
    atexit(release_kept);
    make_kept();
    exit(0);
}

static void every_order_is_right_from_a_handler_registered_after_first_use(void)
{
    make_kept();
    atexit(release_kept);
    exit(0);
}

static void every_order_is_right_from_a_static_destructor(void)
{
    static_destructor_body = release_kept;
    make_kept();
    exit(0);
}

static void nothing_need_be_released(void)
{
    kept[0] = make_parts(false);
    kept[1] = make_parts(true);
    atexit(frl_shutdown);
    exit(0);
}

static void start_from_nothing(void)
{
    struct parts parts = make_parts(true);

    release_in_order(&parts, 0);
}

static void a_handler_may_be_the_first_use(void)
{
    atexit(start_from_nothing);
    exit(0);
}

RUN_CASES(CASE(every_order_is_right_from_main_and_twice_is_harmless),
          CASE(every_order_is_right_from_a_handler_registered_before_first_use),
          CASE(every_order_is_right_from_a_handler_registered_after_first_use),
          CASE(every_order_is_right_from_a_static_destructor), CASE(nothing_need_be_released),
          CASE(a_handler_may_be_the_first_use))
