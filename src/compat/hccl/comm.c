/* Making, asking and destroying communicators. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "compat/hccl/comm.h"
#include "compat/hccl/group.h"

/* What a root info begins with. The core's id follows. */
static const char root_magic[16] = "ferrule-hccl-1";

static _Atomic int32_t deterministic;

static void comm_released(struct object *object)
{
    frl_comm_release(((struct hccl_comm *)object)->core);
}

static const struct handle_kind comm_kind = {
    .name = "communicator", .tag = TAG_HCCL_COMM, .released = comm_released};

static void comm_destroy(struct object *object)
{
    frl_device_release(((struct hccl_comm *)object)->device);
    memory_free(object);
}

HcclResult hccl_pin(HcclComm comm, struct hccl_comm **out)
{
    HCCL_REQUIRE(comm);
    return hccl_from(handle_pin(&comm_kind, id_of(comm), out));
}

HcclResult HcclGetRootInfo(HcclRootInfo *rootInfo)
{
    frl_comm_id id;

    HCCL_REQUIRE(rootInfo);
    HCCL_TRY(hccl_from(frl_comm_create_id(&id)));
    memset(rootInfo, 0, sizeof *rootInfo);
    memcpy(rootInfo->internal, root_magic, sizeof root_magic);
    memcpy(rootInfo->internal + sizeof root_magic, &id, sizeof id);
    return HCCL_SUCCESS;
}

/* Leaves `*out` alone if the variable is not set. 0 is no limit. */
static HcclResult read_seconds(const char *variable, double *out)
{
    const char *text = getenv(variable);
    char *end = NULL;

    if (!text || !*text)
        return HCCL_SUCCESS;
    const long seconds = strtol(text, &end, 10);

    HCCL_CHECK(!*end && seconds >= 0, HCCL_E_PARA,
               "%s is \"%s\", and not a whole number of seconds", variable, text);
    *out = seconds ? (double)seconds : FRL_FOREVER;
    return HCCL_SUCCESS;
}

/* Not the options' context, which would have to outlive the communicator's last job. */
static _Thread_local _Atomic bool *given_up_here;

static bool has_given_up(void *context)
{
    return given_up_here && *given_up_here;
}

/* The launcher's processes stand for the table's ranks. No address in the table is used. */
static frl_status join_launched(const struct joining *joining, const frl_comm_options *options,
                                frl_comm *out)
{
    frl_comm_info info = FRL_SIZED(frl_comm_info);
    char reason[ERROR_CAPACITY];

    FRL_TRY(frl_comm_join_world(options, out));
    FRL_TRY(frl_comm_get_info(*out, &info));
    FRL_CHECK(strcmp(info.transport, "mpi") == 0, FRL_UNSUPPORTED,
              "the rank table names %" PRIu32 " servers, which Ferrule joins through MPI. Start "
              "the program with `mpirun -n %" PRIu32 "`, or use a table of one server",
              joining->servers, joining->size);
    if ((uint32_t)info.rank == joining->rank && (uint32_t)info.rank_count == joining->size)
        return frl_comm_barrier(*out, (frl_stream){0});
    snprintf(reason, sizeof reason,
             "the process is rank %" PRIu32 " of %" PRIu32 " in the rank table, but rank %" PRId32
             " of %" PRId32 " to mpirun. The two must be the same",
             joining->rank, joining->size, info.rank, info.rank_count);
    frl_comm_refuse(*out, reason);
    return FRL_FAIL(FRL_INVALID_ARGUMENT, "%s", reason);
}

HcclResult hccl_join(const struct joining *joining, _Atomic bool *given_up, HcclComm *out)
{
    static _Atomic uint64_t serials;
    FRL_AUTO(hccl_comm) *comm = NULL;
    frl_comm_options options = {sizeof options, .should_stop = has_given_up};
    uint64_t handle = 0;

    HCCL_TRY(read_seconds("HCCL_CONNECT_TIMEOUT", &options.join_timeout_seconds));
    HCCL_TRY(read_seconds("HCCL_EXEC_TIMEOUT", &options.timeout_seconds));
    HCCL_TRY(hccl_from(MEMORY_NEW(comm, 1)));
    *comm = (struct hccl_comm){
        .rank = joining->rank, .size = joining->size, .id = joining->id, .serial = serials++};
    object_init(&comm->object, comm_destroy);
    snprintf(comm->name, sizeof comm->name, "%s", joining->name);
    if (!*comm->name)
        memcpy(comm->name, comm->id.bytes, sizeof comm->id.bytes);
    HCCL_TRY(hccl_from_acl(frl_private_acl.open_device(joining->device, &comm->device)));
    options.device = comm->device;
    given_up_here = given_up;
    frl_status status = joining->servers > 1
                            ? join_launched(joining, &options, &comm->core)
                            : frl_comm_join(&comm->id, (int32_t)comm->rank, (int32_t)comm->size,
                                            &options, &comm->core);

    given_up_here = NULL;
    if (status == FRL_OK)
        status = handle_create(&comm_kind, comm, &handle);
    if (status != FRL_OK)
        comm_released(&comm->object);
    HCCL_TRY(hccl_from(status));
    *out = pointer_of(handle);
    return HCCL_SUCCESS;
}

/* On this thread's device: now, or at the end of its group. MPI's joins must keep their order. */
static HcclResult join_here(struct joining *joining)
{
    struct group *group = hccl_group();

    HCCL_CHECK(joining->rank < joining->size && joining->size <= MOST_RANKS, HCCL_E_PARA,
               "there cannot be a rank %" PRIu32 " among %" PRIu32 ". The most is %d",
               joining->rank, joining->size, MOST_RANKS);
    HCCL_TRY(hccl_from_acl(aclrtGetDevice(&joining->device)));
    if (group->depth == 0 || joining->servers > 1)
        return hccl_join(joining, NULL, joining->out);
    return hccl_from(LIST_PUSH(&group->region, group->joinings, *joining));
}

static struct joining joining_as(uint32_t rank, const HcclCommConfig *config, HcclComm *out)
{
    struct joining joining = {.rank = rank, .out = out};

    snprintf(joining.name, sizeof joining.name, "%.*s", COMM_NAME_MAX_LENGTH - 1,
             config->hcclCommName);
    return joining;
}

HcclResult HcclCommInitRootInfoConfig(uint32_t nRanks, const HcclRootInfo *rootInfo, uint32_t rank,
                                      const HcclCommConfig *config, HcclComm *comm)
{
    HCCL_REQUIRE(config);
    HCCL_REQUIRE(rootInfo);
    HCCL_REQUIRE(comm);
    HCCL_CHECK(memcmp(rootInfo->internal, root_magic, sizeof root_magic) == 0, HCCL_E_PARA,
               "the root info is not from HcclGetRootInfo");
    struct joining joining = joining_as(rank, config, comm);

    joining.size = nRanks;
    memcpy(&joining.id, rootInfo->internal + sizeof root_magic, sizeof joining.id);
    return join_here(&joining);
}

HcclResult HcclCommInitRootInfo(uint32_t nRanks, const HcclRootInfo *rootInfo, uint32_t rank,
                                HcclComm *comm)
{
    return HcclCommInitRootInfoConfig(nRanks, rootInfo, rank, &(HcclCommConfig){0}, comm);
}

HcclResult HcclCommInitClusterInfoConfig(const char *rankTablePath, uint32_t rank,
                                         const HcclCommConfig *config, HcclComm *comm)
{
    HCCL_REQUIRE(config);
    HCCL_REQUIRE(rankTablePath);
    HCCL_REQUIRE(comm);
    struct joining joining = joining_as(rank, config, comm);

    HCCL_TRY(hccl_read_table(rankTablePath, &joining));
    return join_here(&joining);
}

HcclResult HcclCommInitClusterInfo(const char *rankTablePath, uint32_t rank, HcclComm *comm)
{
    return HcclCommInitClusterInfoConfig(rankTablePath, rank, &(HcclCommConfig){0}, comm);
}

HcclResult HcclCommDestroy(HcclComm comm)
{
    HCCL_REQUIRE(comm);
    return hccl_from(handle_release(&comm_kind, id_of(comm)));
}

HcclResult HcclGetRankSize(HcclComm comm, uint32_t *rankSize)
{
    FRL_PINNED(hccl_comm) *own = NULL;

    HCCL_REQUIRE(rankSize);
    HCCL_TRY(hccl_pin(comm, &own));
    *rankSize = own->size;
    return HCCL_SUCCESS;
}

HcclResult HcclGetRankId(HcclComm comm, uint32_t *rank)
{
    FRL_PINNED(hccl_comm) *own = NULL;

    HCCL_REQUIRE(rank);
    HCCL_TRY(hccl_pin(comm, &own));
    *rank = own->rank;
    return HCCL_SUCCESS;
}

HcclResult HcclGetCommName(HcclComm comm, char *name)
{
    FRL_PINNED(hccl_comm) *own = NULL;

    HCCL_REQUIRE(name);
    HCCL_TRY(hccl_pin(comm, &own));
    memcpy(name, own->name, strlen(own->name) + 1);
    return HCCL_SUCCESS;
}

HcclResult HcclGetCommAsyncError(HcclComm comm, HcclResult *asyncError)
{
    FRL_PINNED(hccl_comm) *own = NULL;
    frl_comm_info info = FRL_SIZED(frl_comm_info);

    HCCL_REQUIRE(asyncError);
    HCCL_TRY(hccl_pin(comm, &own));
    HCCL_TRY(hccl_from(frl_comm_get_info(own->core, &info)));
    *asyncError = info.broken == FRL_OK        ? HCCL_SUCCESS
                  : info.broken == FRL_TIMEOUT ? HCCL_E_TIMEOUT
                                               : HCCL_E_REMOTE;
    return HCCL_SUCCESS;
}

HcclResult HcclSetConfig(HcclConfig config, HcclConfigValue value)
{
    HCCL_CHECK(config == HCCL_DETERMINISTIC && value.value >= 0 && value.value <= 2, HCCL_E_PARA,
               "the one setting is HCCL_DETERMINISTIC, from 0 to 2");
    deterministic = value.value;
    return HCCL_SUCCESS;
}

HcclResult HcclGetConfig(HcclConfig config, HcclConfigValue *value)
{
    HCCL_REQUIRE(value);
    HCCL_CHECK(config == HCCL_DETERMINISTIC, HCCL_E_PARA, "the one setting is HCCL_DETERMINISTIC");
    value->value = deterministic;
    return HCCL_SUCCESS;
}
