/* Opening devices, and the shared default one. */
#include "api/device.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "api/hosting.h"
#include "api/plugin.h"
#include "api/predictor.h"
#include "backend/cpu/cpu.h"
#include "base/log.h"
#include "base/singleton.h"
#include "base/sized.h"
#include "base/threads/machine.h"

static const struct handle_kind device_kind = {.name = "device", .tag = TAG_DEVICE};

static struct singleton shared;
/* By frl_init, under the lock of `shared`. Each is a reference. */
static int64_t holds;

static void device_destroy(struct object *object)
{
    struct device *device = (struct device *)object;

    singleton_forget(&shared, object);
    object_drop(device->pool);
    object_drop(device_space(device));
    budget_close(device->budget);
    object_drop(device->whole);
    memory_free(device);
}

static frl_status choose_threads(int64_t wanted, int64_t *out)
{
    const char *setting = getenv("FERRULE_THREADS");
    char *end = NULL;

    FRL_CHECK(wanted >= 0 && wanted <= POOL_MAX_THREADS, FRL_INVALID_ARGUMENT,
              "%" PRId64 " threads were asked for; the range is 1 to %d", wanted, POOL_MAX_THREADS);
    if (wanted == 0 && setting && *setting) {
        wanted = strtoll(setting, &end, 10);
        FRL_CHECK(!*end && wanted >= 0 && wanted <= POOL_MAX_THREADS, FRL_INVALID_ARGUMENT,
                  "FERRULE_THREADS is \"%s\". Set it to a number from 1 to %d", setting,
                  POOL_MAX_THREADS);
    }
    *out = wanted ? wanted : min64(machine_usable_cpus(), POOL_MAX_THREADS);
    return FRL_OK;
}

static frl_status create_cpu(const frl_device_options *options, struct device **out)
{
    BUDGET_SCOPE(NULL);
    FRL_AUTO(device) *device = NULL;

    FRL_TRY(MEMORY_NEW(device, 1));
    object_init(&device->object, device_destroy);
    frl_device_info *info = &device->info;

    FRL_TRY(choose_threads(options->threads, &info->threads));
    FRL_TRY(cpu_backend_select(&device->cpu));
    FRL_TRY(budget_open(options->memory_limit, &device->budget));
    budget_set_reclaimer(device->budget, device_trim, device);
    FRL_TRY(pool_create((int)info->threads, &device->pool));
    snprintf(info->name, sizeof info->name, "cpu");
    snprintf(info->instruction_set, sizeof info->instruction_set, "%s", device->cpu->description);
    machine_cpu_name(info->description, sizeof info->description);
    *out = FRL_MOVE(device);
    return FRL_OK;
}

frl_status device_retain_existing(frl_device handle, struct device **out)
{
    if (handle.id != 0)
        return handle_retain(&device_kind, handle.id, out);
    *out = singleton_share(&shared, NULL);
    return FRL_OK;
}

frl_status device_retain(frl_device handle, struct device **out)
{
    FRL_AUTO(device) *candidate = NULL;

    FRL_TRY(device_retain_existing(handle, out));
    if (*out)
        return FRL_OK;
    FRL_TRY(create_cpu(&(frl_device_options){0}, &candidate));
    *out = singleton_share(&shared, candidate);
    return FRL_OK;
}

frl_status frl_init(void)
{
    struct device *device = NULL;

    FRL_TRY(device_retain((frl_device){0}, &device));
    LOCK_SCOPE(&shared);
    holds++;
    return FRL_OK;
}

static struct object *take_hold(void)
{
    LOCK_SCOPE(&shared);

    if (holds == 0)
        return NULL;
    holds--;
    return shared.object;
}

void frl_shutdown(void)
{
    object_drop(take_hold());
    handle_report_leaks();
}

size_t frl_live_handles(void)
{
    return (size_t)handle_live_count();
}

const char *frl_version(void)
{
    return FERRULE_VERSION;
}

static frl_status attach_gpu(struct device *device, int ordinal, const frl_device_options *options)
{
    frl_device_info *info = &device->info;

    FRL_TRY(plugin_open_cuda(ordinal, options->memory_limit, &device->accelerator));
    info->type = FRL_DEVICE_CUDA;
    info->ordinal = ordinal;
    snprintf(info->name, sizeof info->name, "cuda:%d", ordinal);
    snprintf(info->description, sizeof info->description, "%s", device->accelerator->description);
    return FRL_OK;
}

static void attach_best(struct device *device, const frl_device_options *options)
{
    frl_device_info *info = &device->info;

    if (attach_gpu(device, 0, options) == FRL_OK)
        snprintf(info->notice, sizeof info->notice, "auto chose cuda:0, the first GPU: %s",
                 info->description);
    else
        snprintf(info->notice, sizeof info->notice,
                 "auto chose the CPU, as no GPU is usable: %.440s", frl_last_error());
    log_notice(FRL_LOG_INFO, "%s", info->notice);
}

/* The N of "cuda:N", 0 for "cuda", and -1 for any other name. */
static int gpu_ordinal(const char *name)
{
    enum {
        MOST_DIGITS = 4
    };

    if (strncmp(name, "cuda:", 5) != 0)
        return strcmp(name, "cuda") == 0 ? 0 : -1;
    size_t digits = strspn(name + 5, "0123456789");
    return digits > 0 && digits <= MOST_DIGITS && !name[5 + digits]
               ? (int)strtol(name + 5, NULL, 10)
               : -1;
}

frl_status frl_device_open(const char *name, const frl_device_options *options, frl_device *out)
{
    FRL_AUTO(device) *device = NULL;
    frl_device_options own;

    FRL_REQUIRE(name);
    FRL_REQUIRE(out);
    FRL_TRY(sized_read(options, &own, sizeof own));
    int ordinal = gpu_ordinal(name);
    FRL_CHECK(ordinal >= 0 || strcmp(name, "cpu") == 0 || strcmp(name, "auto") == 0,
              FRL_INVALID_ARGUMENT, "there is no device \"%s\". Use cpu, cuda, cuda:N or auto",
              name);
    FRL_TRY(create_cpu(&own, &device));
    if (ordinal >= 0)
        FRL_TRY(attach_gpu(device, ordinal, &own), "%s", name);
    else if (strcmp(name, "auto") == 0)
        attach_best(device, &own);
    return handle_create(&device_kind, device, &out->id);
}

frl_status device_open_part(frl_device handle, uint64_t memory_limit, frl_device *out)
{
    FRL_AUTO(device) *part = NULL;

    FRL_TRY(MEMORY_NEW(part, 1));
    object_init(&part->object, device_destroy);
    FRL_TRY(device_retain(handle, &part->whole));
    const struct device *whole = part->whole;

    part->pool = object_retain(whole->pool);
    part->cpu = whole->cpu;
    part->accelerator = whole->accelerator;
    object_retain(device_space(whole));
    part->info = whole->info;
    FRL_TRY(budget_open_within(whole->budget, memory_limit, &part->budget));
    budget_set_reclaimer(part->budget, device_trim, part);
    return handle_create(&device_kind, part, &out->id);
}

frl_status frl_device_release(frl_device device)
{
    return handle_release(&device_kind, device.id);
}

frl_status frl_device_get_info(frl_device device, frl_device_info *out)
{
    FRL_AUTO(device) *own = NULL;

    FRL_TRY(device_retain(device, &own));
    return sized_write(&own->info, sizeof own->info, out);
}

frl_status frl_device_get_memory(frl_device device, frl_memory_info *out)
{
    FRL_AUTO(device) *own = NULL;
    struct budget_figures gpu = {0};

    FRL_TRY(device_retain(device, &own));
    struct budget_figures host = budget_figures(own->budget);
    if (own->accelerator)
        gpu = budget_figures(own->accelerator->budget);
    frl_memory_info info = {.limit = host.limit,
                            .host_bytes = host.bytes,
                            .host_peak_bytes = host.peak_bytes,
                            .device_bytes = gpu.bytes,
                            .device_peak_bytes = gpu.peak_bytes};
    return sized_write(&info, sizeof info, out);
}
