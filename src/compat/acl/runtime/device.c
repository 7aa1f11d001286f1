/* Which of Ferrule's devices each device id stands for. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "compat/acl/runtime/device.h"

enum {
    NAME_CAPACITY = 32
};

/* Counts the devices, and copies the name of number `id` if there is one. */
static aclError read_list(int32_t id, char *name, uint32_t *count)
{
    const char *given = getenv("FERRULE_ACL_DEVICES");
    const char *at = given ? given + strspn(given, ", ") : "";

    at = *at ? at : "cpu";
    for (*count = 0; *at; ++*count) {
        const size_t length = strcspn(at, ", ");
        char each[NAME_CAPACITY];

        snprintf(each, sizeof each, "%.*s", (int)length, at);
        ACL_CHECK(strcmp(each, "cpu") == 0 || strcmp(each, "auto") == 0 ||
                      strncmp(each, "cuda", strlen("cuda")) == 0,
                  ACL_ERROR_RT_NO_DEVICE,
                  "FERRULE_ACL_DEVICES has \"%s\". It takes a list such as cpu,cpu,cuda:0", each);
        if (id >= 0 && (uint32_t)id == *count)
            memcpy(name, each, sizeof each);
        at += length + strspn(at + length, ", ");
    }
    return ACL_SUCCESS;
}

aclError aclrtGetDeviceCount(uint32_t *count)
{
    ACL_REQUIRE(count);
    return read_list(-1, NULL, count);
}

aclError acl_open_device(int32_t id, frl_device *out)
{
    char name[NAME_CAPACITY] = "";
    uint32_t count = 0;

    ACL_TRY(read_list(id, name, &count));
    ACL_CHECK(*name, ACL_ERROR_RT_INVALID_DEVICEID,
              "there is no device %" PRId32 ": there are %" PRIu32
              ". FERRULE_ACL_DEVICES=cpu,cpu would make two",
              id, count);
    /* All CPUs are one, or their threads would outnumber the cores. */
    *out = (frl_device){0};
    return strcmp(name, "cpu") == 0 ? ACL_SUCCESS : acl_from(frl_device_open(name, NULL, out));
}

static void device_destroy(struct object *object)
{
    object_drop(((struct acl_device *)object)->operators);
    frl_device_release(((struct acl_device *)object)->core);
    memory_free(object);
}

aclError acl_device_create(int32_t id, struct acl_device **out)
{
    FRL_AUTO(acl_device) *device = NULL;
    frl_device_info info = FRL_SIZED(frl_device_info);

    ACL_TRY_CORE(MEMORY_NEW(device, 1));
    object_init(&device->object, device_destroy);
    ACL_TRY(acl_open_device(id, &device->core));
    if (device->core.id)
        ACL_TRY_CORE(frl_device_get_info(device->core, &info));
    device->is_gpu = info.type != FRL_DEVICE_CPU;
    *out = FRL_MOVE(device);
    return ACL_SUCCESS;
}

static aclError check_device(int32_t id)
{
    uint32_t count = 0;

    ACL_TRY(aclrtGetDeviceCount(&count));
    ACL_CHECK(id >= 0 && (uint32_t)id < count, ACL_ERROR_RT_INVALID_DEVICEID,
              "there is no device %" PRId32 ": there are %" PRIu32, id, count);
    return ACL_SUCCESS;
}

/* A copy goes between any two devices, with nothing to enable. */
aclError aclrtDeviceCanAccessPeer(int32_t *canAccessPeer, int32_t deviceId, int32_t peerDeviceId)
{
    ACL_REQUIRE(canAccessPeer);
    ACL_TRY(check_device(deviceId));
    ACL_TRY(check_device(peerDeviceId));
    *canAccessPeer = 1;
    return ACL_SUCCESS;
}

aclError aclrtDeviceEnablePeerAccess(int32_t peerDeviceId, uint32_t flags)
{
    return check_device(peerDeviceId);
}

aclError aclrtDeviceDisablePeerAccess(int32_t peerDeviceId)
{
    return check_device(peerDeviceId);
}

aclError aclrtSetOpExecuteTimeOut(uint32_t seconds)
{
    return ACL_SUCCESS;
}

aclError aclrtGetRunMode(aclrtRunMode *mode)
{
    ACL_REQUIRE(mode);
    *mode = ACL_HOST;
    return ACL_SUCCESS;
}

aclError aclrtGetMemInfo(aclrtMemAttr attr, size_t *available, size_t *total)
{
    FRL_AUTO(context) *context = NULL;
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);

    ACL_REQUIRE(available);
    ACL_REQUIRE(total);
    ACL_TRY(acl_current_context(&context));
    ACL_CHECK(!context->device->is_gpu, ACL_ERROR_RT_FEATURE_NOT_SUPPORT,
              "aclrtGetMemInfo is not supported for a GPU");
    *available = page * (size_t)sysconf(_SC_AVPHYS_PAGES);
    *total = page * (size_t)sysconf(_SC_PHYS_PAGES);
    return ACL_SUCCESS;
}
