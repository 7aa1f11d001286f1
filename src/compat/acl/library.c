/* Starting and finishing. No other call needs aclInit, as with the vendor's own library. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "compat/acl/model/model.h"
#include "compat/acl/runtime/memory.h"
#include "compat/acl/runtime/stream.h"

enum {
    LARGEST_CONFIG = 1 << 16
};

const struct acl_services frl_private_acl = {.note = acl_note,
                                             .open_device = acl_open_device,
                                             .find_stream = acl_find_stream,
                                             .view = acl_view,
                                             .media = &acl_media_services};

/* Under the lock of its address. */
static struct {
    uint64_t count;
    bool has_started;
    bool is_finalized;
    uint64_t settings; /* a hash of the first call's */
} library;

/* Gives a hash of the settings: 0 for none. */
static aclError read_config(const char *path, uint64_t *out)
{
    FRL_BUFFER(char) *text = NULL;
    size_t kept = 0;

    ACL_TRY_CORE(MEMORY_NEW(text, LARGEST_CONFIG));
    FILE *file = fopen(path, "re");

    if (!file)
        return acl_from(error_from_errno(errno, "cannot open the configuration %s", path));
    const size_t length = fread(text, 1, LARGEST_CONFIG, file);
    const bool is_read = !ferror(file) && length < LARGEST_CONFIG;

    fclose(file);
    ACL_CHECK(is_read, ACL_ERROR_INVALID_FILE,
              "the configuration %s is no readable file of under %d KiB", path,
              LARGEST_CONFIG >> 10);
    for (size_t i = strspn(text, "\xEF\xBB\xBF"); i < length; i++) {
        if (!strchr(" \t\r\n", text[i]))
            text[kept++] = text[i];
    }
    ACL_CHECK(kept == 0 || (text[0] == '{' && text[kept - 1] == '}'), ACL_ERROR_PARSE_FILE,
              "the configuration %s is not a JSON object", path);
    *out = kept > strlen("{}") ? hash_bytes(text, kept) : 0;
    return ACL_SUCCESS;
}

static aclError count_start(uint64_t settings)
{
    LOCK_SCOPE(&library);

    if (library.count == 0 && library.has_started && library.settings != settings)
        return ACL_ERROR_INVALID_PARAM;
    if (library.count++ > 0)
        return ACL_ERROR_REPEAT_INITIALIZE;
    library.has_started = true;
    library.is_finalized = false;
    library.settings = settings;
    return ACL_SUCCESS;
}

aclError aclInit(const char *configPath)
{
    uint64_t settings = 0;

    if (configPath && *configPath)
        ACL_TRY(read_config(configPath, &settings));
    if (settings)
        log_notice(FRL_LOG_WARNING, "aclInit: the settings in %s are ignored", configPath);
    const aclError error = count_start(settings);

    ACL_CHECK(error != ACL_ERROR_INVALID_PARAM, error,
              "aclInit: the configuration differs from that of the first call");
    ACL_CHECK(error == ACL_SUCCESS, error,
              "aclInit has been called already. The program may go on");
    return ACL_SUCCESS;
}

/* False if there is nothing to finish. */
static bool count_finish(bool is_total, uint64_t *remaining)
{
    LOCK_SCOPE(&library);

    if (is_total ? library.is_finalized : library.count == 0)
        return false;
    *remaining = library.count = is_total ? 0 : library.count - 1;
    library.is_finalized = library.count == 0;
    return true;
}

static aclError finish(bool is_total, uint64_t *remaining)
{
    ACL_CHECK(count_finish(is_total, remaining), ACL_ERROR_REPEAT_FINALIZE,
              "AscendCL has been finalized already");
    if (*remaining > 0)
        return ACL_SUCCESS;
    /* Models first: that cancels their runs, which the streams would wait for. */
    acl_release_models();
    acl_release_streams();
    acl_release_media();
    acl_release_events();
    acl_release_contexts();
    acl_release_gpu_blocks();
    return ACL_SUCCESS;
}

aclError aclFinalize(void)
{
    uint64_t remaining = 0;

    return finish(true, &remaining);
}

aclError aclFinalizeReference(uint64_t *refCount)
{
    uint64_t remaining = 0;
    const aclError error = finish(false, &remaining);

    if (refCount)
        *refCount = remaining;
    return error;
}

aclError aclrtGetVersion(int32_t *major, int32_t *minor, int32_t *patch)
{
    ACL_REQUIRE(major);
    ACL_REQUIRE(minor);
    ACL_REQUIRE(patch);
    *major = ACL_MAJOR_VERSION;
    *minor = ACL_MINOR_VERSION;
    *patch = ACL_PATCH_VERSION;
    return ACL_SUCCESS;
}

const char *aclrtGetSocName(void)
{
    return "Ferrule";
}
