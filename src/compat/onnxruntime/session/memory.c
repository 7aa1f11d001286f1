/* Where memory lies, and the allocators that programs draw on. */
#include <stdlib.h>
#include <string.h>

#include "compat/onnxruntime/session/session.h"

struct place {
    const char *name; /* a constant: bindings keep it for longer than the OrtMemoryInfo */
    OrtMemoryInfoDeviceType device;
    OrtDeviceMemoryType device_memory;
    uint32_t vendor;
    OrtAllocatorType allocator;
    OrtMemType type;
    int id;
};

struct memory_info {
    struct object object;
    struct place place;
};

enum {
    NVIDIA = 0x10DE
};

static const struct place places[] = {
    {"Cpu", OrtMemoryInfoDeviceType_CPU},
    {.name = "Cuda",
     .device = OrtMemoryInfoDeviceType_GPU,
     .device_memory = OrtDeviceMemoryType_DEFAULT,
     .vendor = NVIDIA},
    {.name = "CudaPinned",
     .device = OrtMemoryInfoDeviceType_GPU,
     .device_memory = OrtDeviceMemoryType_HOST_ACCESSIBLE,
     .vendor = NVIDIA},
};

const struct handle_kind ort_memory_info_kind = {.name = "OrtMemoryInfo",
                                                 .tag = TAG_ORT_MEMORY_INFO};

static frl_status read_place(const OrtMemoryInfo *info, struct place *out)
{
    FRL_PINNED(memory_info) *own = NULL;

    *out = places[0];
    if (info == CONSTANT(CONSTANT_ARENA_MEMORY)) {
        out->allocator = OrtArenaAllocator;
    } else if (info != CONSTANT(CONSTANT_DEVICE_MEMORY)) {
        FRL_TRY(handle_pin(&ort_memory_info_kind, id_of(info), &own));
        *out = own->place;
    }
    return FRL_OK;
}

frl_status ort_host_memory(const OrtMemoryInfo *info, const OrtMemoryInfo **out)
{
    struct place place;

    FRL_TRY(read_place(info, &place));
    FRL_CHECK(place.device == OrtMemoryInfoDeviceType_CPU ||
                  place.device_memory == OrtDeviceMemoryType_HOST_ACCESSIBLE,
              FRL_UNSUPPORTED,
              "values cannot lie in \"%s\" memory. Use \"Cpu\": a session on a GPU copies them",
              place.name);
    *out = CONSTANT(place.allocator == OrtArenaAllocator ? CONSTANT_ARENA_MEMORY
                                                         : CONSTANT_DEVICE_MEMORY);
    return FRL_OK;
}

static frl_status describe(const char *name, OrtAllocatorType allocator, int id, OrtMemType type,
                           OrtMemoryInfo **out)
{
    FRL_AUTO(memory_info) *info = NULL;
    size_t index = 0;

    FRL_REQUIRE(name);
    while (index < COUNT_OF(places) && strcmp(places[index].name, name) != 0)
        index++;
    FRL_CHECK(index < COUNT_OF(places), FRL_INVALID_ARGUMENT,
              "there is no memory \"%s\". Use \"Cpu\"", name);
    FRL_TRY(MEMORY_NEW(info, 1));
    object_init(&info->object, object_free);
    info->place = places[index];
    info->place.allocator = allocator;
    info->place.type = type;
    info->place.id = index == 0 ? 0 : id;
    return ort_publish(&ort_memory_info_kind, info, out);
}

CALL(CreateMemoryInfo, const char *name, OrtAllocatorType allocator, int id, OrtMemType type,
     OrtMemoryInfo **out)
{
    return REPORT(describe(name, allocator, id, type, out));
}

CALL(CreateCpuMemoryInfo, OrtAllocatorType allocator, OrtMemType type, OrtMemoryInfo **out)
{
    return REPORT(describe("Cpu", allocator, 0, type, out));
}

/* Its name is only a label. */
CALL(CreateMemoryInfo_V2, const char *name, OrtMemoryInfoDeviceType device, uint32_t vendor,
     int32_t id, OrtDeviceMemoryType memory, size_t alignment, OrtAllocatorType allocator,
     OrtMemoryInfo **out)
{
    const char *gpu = memory == OrtDeviceMemoryType_DEFAULT ? "Cuda" : "CudaPinned";

    ORT_CHECK(device == OrtMemoryInfoDeviceType_CPU || vendor == NVIDIA,
              "the device is neither a CPU nor NVIDIA's");
    return REPORT(describe(device == OrtMemoryInfoDeviceType_CPU ? "Cpu" : gpu, allocator, id,
                           OrtMemTypeDefault, out));
}

CALL(CompareMemoryInfo, const OrtMemoryInfo *first, const OrtMemoryInfo *second, int *out)
{
    struct place a, b;

    ORT_TRY(read_place(first, &a));
    ORT_TRY(read_place(second, &b));
    ORT_REQUIRE(out);
    *out =
        a.name == b.name && a.allocator == b.allocator && a.type == b.type && a.id == b.id ? 0 : -1;
    return NULL;
}

#define PLACE_GETTER(name, member, ...)    \
    CALL(name, __VA_ARGS__)                \
    {                                      \
        struct place place;                \
        ORT_TRY(read_place(info, &place)); \
        ORT_REQUIRE(out);                  \
        *out = place.member;               \
        return NULL;                       \
    }

PLACE_GETTER(MemoryInfoGetName, name, const OrtMemoryInfo *info, const char **out)
PLACE_GETTER(MemoryInfoGetId, id, const OrtMemoryInfo *info, int *out)
PLACE_GETTER(MemoryInfoGetMemType, type, const OrtMemoryInfo *info, OrtMemType *out)
PLACE_GETTER(MemoryInfoGetType, allocator, const OrtMemoryInfo *info, OrtAllocatorType *out)

/* For the slots that have no status: what is stale reads as the CPU's. */
static struct place place_of(const OrtMemoryInfo *info)
{
    struct place place;

    read_place(info, &place);
    return place;
}

SLOT(void, MemoryInfoGetDeviceType, const OrtMemoryInfo *info, OrtMemoryInfoDeviceType *out)
{
    if (out)
        *out = place_of(info).device;
}

SLOT(OrtDeviceMemoryType, MemoryInfoGetDeviceMemType, const OrtMemoryInfo *info)
{
    return place_of(info).device_memory;
}

SLOT(uint32_t, MemoryInfoGetVendorId, const OrtMemoryInfo *info)
{
    return place_of(info).vendor;
}

/* These blocks are the program's, and the only ones that are not from base/memory.h: ONNX Runtime's
 * are the C library's, and so there are programs that give them to free(). */
static void *host_allocate(OrtAllocator *allocator, size_t bytes)
{
    const size_t largest = (size_t)1 << 46;
    void *block = NULL;

    if (bytes == 0 || bytes > largest || fault_fires(FAULT_ALLOCATION))
        return NULL;
    return posix_memalign(&block, MEMORY_ALIGNMENT, bytes) == 0 ? block : NULL;
}

static void host_free(OrtAllocator *allocator, void *block)
{
    free(block);
}

static const OrtMemoryInfo *device_info(const OrtAllocator *allocator)
{
    return CONSTANT(CONSTANT_DEVICE_MEMORY);
}

static const OrtMemoryInfo *arena_info(const OrtAllocator *allocator)
{
    return CONSTANT(CONSTANT_ARENA_MEMORY);
}

/* An allocator that keeps no figures gives an empty list. */
static OrtStatus *host_figures(const OrtAllocator *allocator, OrtKeyValuePairs **out)
{
    return ort_report("AllocatorGetStats", ort_settings_publish(&ort_pairs_kind, NULL, out));
}

enum {
    FIGURES_SINCE = 23
};

/* Programs read their members, so they cannot be handles. They last, and a release does nothing. */
static const OrtAllocator device_allocator = {.version = FIGURES_SINCE,
                                              .Alloc = host_allocate,
                                              .Free = host_free,
                                              .Info = device_info,
                                              .Reserve = host_allocate,
                                              .GetStats = host_figures};
static const OrtAllocator arena_allocator = {.version = FIGURES_SINCE,
                                             .Alloc = host_allocate,
                                             .Free = host_free,
                                             .Info = arena_info,
                                             .Reserve = host_allocate,
                                             .GetStats = host_figures};

frl_status ort_allocate(OrtAllocator *allocator, size_t count, size_t size, void *out)
{
    size_t bytes = 0;

    FRL_CHECK(allocator && out, FRL_INVALID_ARGUMENT, "`%s` is NULL", out ? "allocator" : "out");
    if (__builtin_mul_overflow(count, size, &bytes))
        bytes = SIZE_MAX;
    void *block = bytes > 0 ? allocator->Alloc(allocator, bytes) : NULL;

    FRL_CHECK(block || bytes == 0, FRL_OUT_OF_MEMORY,
              "out of memory: the allocator could not give %zu bytes", bytes);
    memcpy(out, &block, sizeof block);
    return FRL_OK;
}

frl_status ort_give_text(OrtAllocator *allocator, const char *text, char **out)
{
    const size_t size = strlen(text) + 1;

    FRL_TRY(ort_allocate(allocator, size, 1, out));
    memcpy(*out, text, size);
    return FRL_OK;
}

static frl_status allocator_for(const OrtMemoryInfo *info, OrtAllocator **out)
{
    FRL_REQUIRE(out);
    FRL_TRY(ort_host_memory(info, &info));
    *out = (OrtAllocator *)(info == CONSTANT(CONSTANT_ARENA_MEMORY) ? &arena_allocator
                                                                    : &device_allocator);
    return FRL_OK;
}

CALL(GetAllocatorWithDefaultOptions, OrtAllocator **out)
{
    return REPORT(allocator_for(CONSTANT(CONSTANT_DEVICE_MEMORY), out));
}

CALL(CreateAllocator, const OrtSession *session, const OrtMemoryInfo *info, OrtAllocator **out)
{
    ORT_PIN(session, own, session);
    return REPORT(allocator_for(info, out));
}

CALL(GetSharedAllocator, OrtEnv *environment, const OrtMemoryInfo *info, OrtAllocator **out)
{
    ORT_PIN(environment, own, environment);
    return REPORT(allocator_for(info, out));
}

CALL(AllocatorAlloc, OrtAllocator *allocator, size_t bytes, void **out)
{
    return REPORT(ort_allocate(allocator, bytes, 1, out));
}

CALL(AllocatorFree, OrtAllocator *allocator, void *block)
{
    ORT_REQUIRE(allocator);
    allocator->Free(allocator, block);
    return NULL;
}

CALL(AllocatorGetInfo, const OrtAllocator *allocator, const OrtMemoryInfo **out)
{
    ORT_REQUIRE(allocator);
    ORT_REQUIRE(out);
    *out = allocator->Info(allocator);
    return NULL;
}

CALL(AllocatorGetStats, const OrtAllocator *allocator, OrtKeyValuePairs **out)
{
    ORT_REQUIRE(allocator);
    const bool has_own = allocator->version >= FIGURES_SINCE && allocator->GetStats;

    return (has_own ? allocator->GetStats : host_figures)(allocator, out);
}
