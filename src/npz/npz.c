/* An .npz file is a zip archive of .npy files. */
#include "npz/npz.h"

#include <string.h>
#include <zip.h>

#include "extension/extension.h"

static void close_archive(zip_t **archive)
{
    if (*archive)
        zip_discard(*archive);
}

static void close_member(zip_file_t **member)
{
    if (*member)
        zip_fclose(*member);
}

/* It reads to the end, where the checksum is compared. */
static frl_status read_member(zip_t *archive, const zip_stat_t *entry, frl_tensor *out)
{
    __attribute__((cleanup(close_member))) zip_file_t *member =
        zip_fopen_index(archive, entry->index, 0);
    FRL_BUFFER(char) *bytes =
        member && entry->size < INT64_MAX ? memory_alloc(entry->size + 1) : NULL;

    FRL_CHECK(member, FRL_INVALID_ARGUMENT, "%s", zip_strerror(archive));
    FRL_CHECK(bytes, FRL_OUT_OF_MEMORY, "there is no memory for its %" PRIu64 " bytes",
              entry->size);
    FRL_CHECK(zip_fread(member, bytes, entry->size + 1) == (zip_int64_t)entry->size &&
                  zip_fread(member, bytes + entry->size, 1) == 0,
              FRL_INVALID_ARGUMENT, "it is damaged: %s", zip_file_strerror(member));
    return frl_tensor_load_npy_memory(bytes, entry->size, out);
}

frl_status frl_private_read_npz(const char *path,
                                frl_status (*take)(void *context, const char *name,
                                                   frl_tensor tensor),
                                void *context)
{
    int code = 0;
    __attribute__((cleanup(close_archive))) zip_t *archive = zip_open(path, ZIP_RDONLY, &code);
    zip_stat_t entry;

    if (!archive) {
        zip_error_t error;

        zip_error_init_with_code(&error, code);
        error_record("cannot read %s: %s", path, zip_error_strerror(&error));
        zip_error_fini(&error);
        return FRL_IO_ERROR;
    }
    for (zip_uint64_t i = 0; zip_stat_index(archive, i, 0, &entry) == 0; i++) {
        const char *suffix = strrchr(entry.name, '.'), *name = NULL;
        frl_tensor tensor = {0};
        REGION_SCOPE(scratch);

        if (!suffix || strcmp(suffix, ".npy") != 0)
            continue;
        FRL_TRY(region_string(&scratch, entry.name, (size_t)(suffix - entry.name), &name));
        FRL_TRY(read_member(archive, &entry, &tensor), "%s: \"%s\"", path, name);
        FRL_TRY(take(context, name, tensor));
    }
    return FRL_OK;
}
