/* Contexts. A thread remembers only an id, so one that goes leaves nothing dangling. */
#include "compat/acl/runtime/stream.h"

enum {
    MOST_DEVICES = 128
};

static const struct handle_kind context_kind = {.name = "context", .tag = TAG_ACL_CONTEXT};

static _Thread_local uint64_t current;
static _Atomic uint64_t last_serial;

/* Each device's default context, and how often it has been set. */
static struct {
    struct mutex mutex;
    struct default_context {
        uint64_t id; /* of no meaning while the count is 0 */
        _Atomic uint64_t count;
    } of[MOST_DEVICES];
} defaults;

static void context_destroy(struct object *object)
{
    object_drop(((struct context *)object)->device);
    memory_free(object);
}

static aclError check_id(int32_t device_id)
{
    ACL_CHECK(device_id >= 0 && device_id < MOST_DEVICES, ACL_ERROR_RT_INVALID_DEVICEID,
              "there is no device %" PRId32, device_id);
    return ACL_SUCCESS;
}

static aclError create(int32_t device_id, uint64_t *out)
{
    FRL_AUTO(context) *context = NULL;

    ACL_TRY_CORE(MEMORY_NEW(context, 1));
    object_init(&context->object, context_destroy);
    context->device_id = device_id;
    context->serial = ++last_serial;
    ACL_TRY(acl_device_create(device_id, &context->device));
    return acl_from(handle_create(&context_kind, context, out));
}

static aclError destroy(uint64_t id)
{
    FRL_AUTO(context) *context = NULL;

    ACL_TRY(acl_retain(&context_kind, pointer_of(id), &context));
    /* First, since their callbacks may still need it. */
    acl_finish_streams(context->serial);
    return acl_release(&context_kind, pointer_of(id));
}

aclError acl_current_context(struct context **out)
{
    ACL_CHECK(current, ACL_ERROR_RT_CONTEXT_NULL,
              "this thread has no context. Call aclrtSetDevice or aclrtSetCurrentContext on it");
    ACL_CHECK(handle_retain(&context_kind, current, out) == FRL_OK, ACL_ERROR_RT_CONTEXT_NULL,
              "this thread's context has been destroyed, reset or finalized");
    return ACL_SUCCESS;
}

bool acl_has_context(void)
{
    FRL_PINNED(context) *context = NULL;

    return handle_pin(&context_kind, current, &context) == FRL_OK;
}

aclError aclrtSetDevice(int32_t deviceId)
{
    ACL_TRY(check_id(deviceId));
    MUTEX_SCOPE(&defaults.mutex);
    struct default_context *own = &defaults.of[deviceId];

    if (own->count == 0)
        ACL_TRY(create(deviceId, &own->id));
    own->count++;
    current = own->id;
    return ACL_SUCCESS;
}

/* Gives the context if that was its last use. */
static aclError count_reset(int32_t device_id, bool is_forced, uint64_t *unused)
{
    ACL_TRY(check_id(device_id));
    MUTEX_SCOPE(&defaults.mutex);
    struct default_context *own = &defaults.of[device_id];
    frl_device device = {0};

    /* Programs that make their own contexts reset the device too. */
    if (own->count == 0 && !is_forced) {
        ACL_TRY(acl_open_device(device_id, &device));
        return acl_from(frl_device_release(device));
    }
    ACL_CHECK(own->count > 0, ACL_ERROR_RT_CONTEXT_NULL, "the device %" PRId32 " is not set",
              device_id);
    own->count = is_forced ? 0 : own->count - 1;
    *unused = own->count ? 0 : own->id;
    return ACL_SUCCESS;
}

static aclError reset(int32_t device_id, bool is_forced)
{
    uint64_t unused = 0;

    ACL_TRY(count_reset(device_id, is_forced, &unused));
    return unused ? destroy(unused) : ACL_SUCCESS;
}

aclError aclrtResetDevice(int32_t deviceId)
{
    return reset(deviceId, false);
}

aclError aclrtResetDeviceForce(int32_t deviceId)
{
    return reset(deviceId, true);
}

aclError aclrtGetDevice(int32_t *deviceId)
{
    FRL_AUTO(context) *context = NULL;

    ACL_REQUIRE(deviceId);
    ACL_TRY(acl_current_context(&context));
    *deviceId = context->device_id;
    return ACL_SUCCESS;
}

aclError aclrtCreateContext(aclrtContext *context, int32_t deviceId)
{
    ACL_REQUIRE(context);
    ACL_TRY(check_id(deviceId));
    ACL_TRY(create(deviceId, &current));
    *context = pointer_of(current);
    return ACL_SUCCESS;
}

static uint64_t default_of(int32_t device_id)
{
    MUTEX_SCOPE(&defaults.mutex);

    return defaults.of[device_id].count ? defaults.of[device_id].id : 0;
}

aclError aclrtDestroyContext(aclrtContext context)
{
    FRL_AUTO(context) *own = NULL;

    ACL_TRY(acl_retain(&context_kind, context, &own));
    const uint64_t fallback = default_of(own->device_id);

    ACL_CHECK(id_of(context) != fallback, ACL_ERROR_RT_PARAM_INVALID,
              "a default context goes with aclrtResetDevice");
    ACL_TRY(destroy(id_of(context)));
    current = current == id_of(context) ? fallback : current;
    return ACL_SUCCESS;
}

aclError aclrtSetCurrentContext(aclrtContext context)
{
    FRL_PINNED(context) *own = NULL;

    ACL_TRY(acl_pin(&context_kind, context, &own));
    current = id_of(context);
    return ACL_SUCCESS;
}

aclError aclrtGetCurrentContext(aclrtContext *context)
{
    FRL_AUTO(context) *own = NULL;

    ACL_REQUIRE(context);
    ACL_TRY(acl_current_context(&own));
    *context = pointer_of(current);
    return ACL_SUCCESS;
}

void acl_release_contexts(void)
{
    MUTEX_SCOPE(&defaults.mutex);

    for (size_t i = 0; i < MOST_DEVICES; i++)
        defaults.of[i].count = 0;
    acl_release_all(&context_kind);
}
