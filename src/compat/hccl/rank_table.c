/* Rank tables: versions 1.0 and 1.2, and the older template with a "group_list". Only the ranks and
 * their servers matter here. Jansson's getters give NULL or 0 for what is not there. */
#include "compat/hccl/comm.h"

#ifndef FERRULE_JANSSON

HcclResult hccl_read_table(const char *path, struct joining *joining)
{
    return HCCL_FAIL(HCCL_E_NOT_SUPPORT, "this Ferrule cannot read rank tables. Install "
                                         "libjansson-dev, and build it again");
}

#else

#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LARGEST_TABLE = 16 << 20,
    /* An id ends in this many hexadecimal digits. */
    ID_DIGITS = 32
};

struct table {
    uint32_t size, servers;
    struct member {
        const char *server;
        uint32_t device, rank;
    } members[MOST_RANKS];
};

static frl_status read_file(const char *path, char **text, size_t *size)
{
    /* A pipe must not hang the call. */
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    struct stat about;

    if (file < 0)
        return error_from_errno(errno, "cannot open it");
    frl_status status =
        fstat(file, &about) == 0 && S_ISREG(about.st_mode) && about.st_size <= LARGEST_TABLE
            ? MEMORY_NEW(*text, about.st_size + 1)
            : FRL_FAIL(FRL_IO_ERROR, "it is not a regular file of at most 16 MiB");
    const ssize_t count = status == FRL_OK ? read(file, *text, (size_t)about.st_size) : 0;

    if (count < 0)
        status = error_from_errno(errno, "cannot read it");
    *size = (size_t)count;
    close(file);
    return status;
}

static frl_status parse(const char *path, json_t **out)
{
    static const char mark[] = "\xEF\xBB\xBF";
    FRL_BUFFER(char) *text = NULL;
    json_error_t error;
    size_t size = 0;

    FRL_TRY(read_file(path, &text, &size));
    const size_t start = strncmp(text, mark, strlen(mark)) == 0 ? strlen(mark) : 0;

    errno = 0;
    *out = json_loadb(text + start, size - start, JSON_REJECT_DUPLICATES, &error);
    FRL_CHECK(*out || errno != ENOMEM, FRL_OUT_OF_MEMORY, "out of memory while reading its JSON");
    FRL_CHECK(*out, FRL_INVALID_ARGUMENT, "line %d: %s. It must be JSON in UTF-8, with no comments",
              error.line, error.text);
    return FRL_OK;
}

/* The vendor writes numbers as strings, and some tools do not. */
static frl_status read_number(const json_t *object, const char *key, uint32_t *out)
{
    const json_t *value = json_object_get(object, key);
    const char *text = json_string_value(value);
    const long long number = json_is_integer(value) ? json_integer_value(value)
                             : text && *text && !text[strspn(text, "0123456789")]
                                 ? strtoll(text, NULL, 10)
                                 : -1;

    FRL_CHECK(number >= 0 && number <= INT32_MAX, FRL_INVALID_ARGUMENT,
              "\"%s\" is %s, and must be a whole number from 0 on", key,
              text    ? text
              : value ? "of another type or negative"
                      : "missing");
    *out = (uint32_t)number;
    return FRL_OK;
}

/* A list that is not empty, and is as long as `count_key` says, if the table has that. */
static frl_status read_list(const json_t *object, const char *key, const char *count_key,
                            const json_t **out)
{
    uint32_t count = 0;

    *out = json_object_get(object, key);
    FRL_CHECK(json_array_size(*out) > 0, FRL_INVALID_ARGUMENT, "\"%s\" is missing or empty", key);
    if (!count_key || !json_object_get(object, count_key))
        return FRL_OK;
    FRL_TRY(read_number(object, count_key, &count));
    FRL_CHECK(count == json_array_size(*out), FRL_INVALID_ARGUMENT,
              "\"%s\" is %" PRIu32 ", but \"%s\" has %zu", count_key, count, key,
              json_array_size(*out));
    return FRL_OK;
}

/* In the older template, the ranks go in the order of the devices. */
static frl_status add_device(struct table *table, const char *server, const json_t *device,
                             bool has_ranks)
{
    struct member member = {server, .rank = table->size};
    bool is_new_server = true;

    FRL_CHECK(table->size < MOST_RANKS, FRL_UNSUPPORTED, "there can be at most %d ranks",
              MOST_RANKS);
    FRL_TRY(read_number(device, "device_id", &member.device));
    FRL_TRY(has_ranks ? read_number(device, "rank_id", &member.rank) : FRL_OK);
    for (const struct member *other = table->members; other < table->members + table->size;
         other++) {
        const bool is_beside = strcmp(other->server, server) == 0;

        FRL_CHECK(other->rank != member.rank, FRL_INVALID_ARGUMENT,
                  "the rank %" PRIu32 " is listed twice", member.rank);
        FRL_CHECK(!is_beside || other->device != member.device, FRL_INVALID_ARGUMENT,
                  "the device %" PRIu32 " is listed twice", member.device);
        is_new_server &= !is_beside;
    }
    table->servers += is_new_server;
    table->members[table->size++] = member;
    return FRL_OK;
}

/* The servers of the table, or the instances of one of the older template's groups. */
static frl_status add_servers(struct table *table, const json_t *owner, bool is_older)
{
    const char *key = is_older ? "instance_list" : "server_list";
    const json_t *servers = NULL, *devices = NULL;

    FRL_TRY(read_list(owner, key, is_older ? "instance_count" : "server_count", &servers));
    for (size_t i = 0; i < json_array_size(servers); i++) {
        const json_t *server = json_array_get(servers, i);
        const char *name = json_string_value(json_object_get(server, "server_id"));

        FRL_CHECK(name, FRL_INVALID_ARGUMENT, "%s[%zu]: \"server_id\" is missing, or no string",
                  key, i);
        FRL_TRY(read_list(server, is_older ? "devices" : "device", NULL, &devices), "%s[%zu]", key,
                i);
        for (size_t j = 0; j < json_array_size(devices); j++)
            FRL_TRY(add_device(table, name, json_array_get(devices, j), !is_older),
                    "%s[%zu], device %zu", key, i, j);
    }
    return FRL_OK;
}

static frl_status read_table(const json_t *root, struct table *table)
{
    const char *status = json_string_value(json_object_get(root, "status")),
               *version = json_string_value(json_object_get(root, "version"));
    const json_t *groups = NULL;

    FRL_CHECK(!status || strcmp(status, "completed") == 0, FRL_INVALID_ARGUMENT,
              "its status is \"%s\", and not yet \"completed\"", status);
    FRL_CHECK(!version || strncmp(version, "1.", 2) == 0, FRL_UNSUPPORTED,
              "the version \"%s\" is not supported. Use 1.0 or 1.2", version);
    if (json_object_get(root, "server_list") || !json_object_get(root, "group_list"))
        FRL_TRY(add_servers(table, root, false));
    else
        FRL_TRY(read_list(root, "group_list", "group_count", &groups));
    for (size_t i = 0; i < json_array_size(groups); i++)
        FRL_TRY(add_servers(table, json_array_get(groups, i), true), "group_list[%zu]", i);
    for (uint32_t i = 0; i < table->size; i++)
        FRL_CHECK(table->members[i].rank < table->size, FRL_INVALID_ARGUMENT,
                  "it has a rank %" PRIu32 ", but only %" PRIu32 " device(s). Ranks count from 0",
                  table->members[i].rank, table->size);
    return FRL_OK;
}

/* FNV-1a, since hash_bytes differs from process to process. */
static int digest_bytes(const char *bytes, size_t count, void *digest)
{
    for (size_t i = 0; i < count; i++)
        *(uint64_t *)digest = (*(uint64_t *)digest ^ (uint8_t)bytes[i]) * 0x100000001B3U;
    return 0;
}

/* From the table's values and not its bytes, so each rank may have a copy of its own. The port is
 * how the vendor keeps two jobs on one machine apart. */
static frl_status derive_id(const json_t *root, struct joining *joining)
{
    const char *port = getenv("HCCL_IF_BASE_PORT");
    uint64_t digest = 0xCBF29CE484222325U;

    FRL_CHECK(json_dump_callback(root, digest_bytes, &digest, JSON_COMPACT | JSON_SORT_KEYS) == 0,
              FRL_OUT_OF_MEMORY, "out of memory");
    digest_bytes(joining->name, strlen(joining->name) + 1, &digest);
    digest_bytes(port, port ? strlen(port) : 0, &digest);
    FRL_TRY(frl_comm_create_id(&joining->id));
    snprintf(joining->id.bytes + strlen(joining->id.bytes) - ID_DIGITS, ID_DIGITS + 1,
             "%016" PRIx64 "%016" PRIx64, digest, (uint64_t)geteuid());
    return FRL_OK;
}

static frl_status load(const char *path, struct joining *joining)
{
    json_auto_t *root = NULL;
    struct table table = {0};

    FRL_TRY(parse(path, &root));
    FRL_TRY(read_table(root, &table));
    FRL_CHECK(joining->rank < table.size, FRL_INVALID_ARGUMENT,
              "it has no rank %" PRIu32 " among its %" PRIu32, joining->rank, table.size);
    joining->size = table.size;
    joining->servers = table.servers;
    return derive_id(root, joining);
}

HcclResult hccl_read_table(const char *path, struct joining *joining)
{
    const frl_status status = load(path, joining);

    if (status != FRL_OK)
        error_prefix("the rank table %s", path);
    const HcclResult result = hccl_from(status);

    return result == HCCL_E_SYSCALL ? HCCL_E_OPEN_FILE_FAILURE : result;
}

#endif
