/* Choosing which versions of a model serve, and loading those beside the ones that do. Whatever
 * fails, what serves goes on. */
#include <stdio.h>
#include <string.h>

#include "serve/rollout.h"
#include "serve/server.h"

enum {
    LONGEST_RETRY_LOOKS = 32,
    /* Where zeros suit no version, each of these is loaded in vain. */
    MOST_ELDERS_TRIED = 4
};

static const char disproof[] = "it failed a request that the version before it answered";

struct rollout {
    struct server *server;
    struct served *served;
    struct choices choices;
    enum occasion occasion;
    struct lineup *next;
    frl_status first; /* failure */
    char reason[REASON_BYTES];
    bool retries;
};

/* Requests that have an old version finish on it. It takes `lineup`, which may be the present one.
 */
static void publish(struct server *server, struct served *served, struct lineup *lineup,
                    const char *reason)
{
    struct lineup *old = served->lineup;

    {
        PTHREAD_LOCK_SCOPE(&server->repository.lock);

        served->lineup = lineup;
        served->is_loading = false;
        snprintf(served->reason, sizeof served->reason, "%s", reason);
    }
    if (old != lineup)
        lineup_free(old);
}

static void set_state(struct server *server, struct served *served, bool is_loading)
{
    PTHREAD_LOCK_SCOPE(&server->repository.lock);

    served->is_loading = is_loading;
    served->is_unloaded = !is_loading;
}

void rollout_unload(struct server *server, struct served *served)
{
    set_state(server, served, false);
    publish(server, served, NULL, "it was unloaded on request");
}

void rollout_retire(struct server *server, struct served *served)
{
    served->watch.settled = 0;
    publish(server, served, NULL, "its files are gone");
}

static struct version *with_number(const struct lineup *lineup, int64_t number)
{
    for (size_t i = 0; lineup && i < lineup->count; i++) {
        if (lineup->items[i]->number == number)
            return lineup->items[i];
    }
    return NULL;
}

static void roll_back(struct server *server, struct served *served, const struct version *bad)
{
    const struct lineup *old = served->lineup;
    struct lineup *next = memory_zeroed(1, sizeof *next + old->count * sizeof(void *));
    char reason[REASON_BYTES];

    if (!next)
        return;
    const struct version *namesake = with_number(old, bad->fallback->number);

    for (size_t i = 0; i < old->count; i++) {
        if (old->items[i] != bad || !namesake || namesake == bad)
            next->items[next->count++] =
                object_retain(old->items[i] == bad ? bad->fallback : old->items[i]);
    }
    next->chosen = old->chosen == bad ? with_number(next, bad->fallback->number) : old->chosen;
    served->watch.disproved_print = bad->print + bad->settings->print;
    served->figures.failed_loads++;
    snprintf(reason, sizeof reason, "version %s: %s", bad->name, disproof);
    log_notice(FRL_LOG_WARNING, "%s: %s. Version %s serves again", served->name, reason,
               bad->fallback->name);
    publish(server, served, next, reason);
}

void rollout_review(struct server *server, struct served *served)
{
    for (size_t i = 0; served->lineup && i < served->lineup->count; i++) {
        struct version *version = served->lineup->items[i];
        FRL_AUTO(version) *fallback = NULL;

        if (version->fallback && version->is_disproved) {
            roll_back(server, served, version);
        } else if (version->fallback && version->has_passed) {
            PTHREAD_LOCK_SCOPE(&server->repository.lock);

            fallback = FRL_MOVE(version->fallback);
        }
    }
}

/* Memory, descriptors, a disk or the device failed, or the machine was busy: the files may be good.
 */
static bool may_pass(frl_status status)
{
    return status == FRL_OUT_OF_MEMORY || status == FRL_IO_ERROR || status == FRL_TIMEOUT ||
           status == FRL_DEVICE_UNAVAILABLE || status == FRL_BUSY;
}

/* Of this thread's last error. A failure is tried again, also when anything near it changes, and is
 * told once. `print` is of the files that failed. */
static void report(struct rollout *rollout, frl_status status, uint64_t print, const char *outcome)
{
    struct served *served = rollout->served;
    const bool is_retry = rollout->occasion == RETRIED, is_first = rollout->first == FRL_OK;
    const bool is_known =
        strncmp(served->reason, frl_last_error(), sizeof served->reason - 1) == 0 &&
        (is_retry || print == served->watch.failed_print);

    rollout->retries |= may_pass(status);
    if (is_first) {
        rollout->first = status;
        served->watch.failed_print = print;
        snprintf(rollout->reason, sizeof rollout->reason, "%s", frl_last_error());
    }
    if (is_known || (is_retry && (may_pass(status) || !is_first)))
        return;
    served->figures.failed_loads++;
    log_notice(FRL_LOG_WARNING, "%s: %s%s%s", served->name, frl_last_error(),
               served->lineup ? outcome : "", may_pass(status) ? ". It will be tried again" : "");
}

static void report_ignored(const struct served *served, const struct settings *settings)
{
    char names[ERROR_CAPACITY] = "";
    const char *key = NULL;
    const json_t *value = NULL;

    json_object_foreach ((json_t *)settings->ignored, key, value)
        text_append(names, sizeof names, "%s%s", *names ? ", " : "", key);
    if (*names)
        log_notice(FRL_LOG_WARNING, "%s: of %s, these are ignored: %s", served->name,
                   settings->path, names);
}

static void read_settings(struct rollout *rollout)
{
    const struct candidate *any = rollout->choices.items;
    struct watch *watch = &rollout->served->watch;
    FRL_AUTO(settings) *settings = NULL;

    if (watch->settings && watch->settings->print == any->settings_print)
        return;
    const frl_status status =
        settings_load(any->settings_path, &rollout->server->limits, &settings);

    if (status != FRL_OK) {
        report(rollout, status, any->settings_print, ". The old settings stay in force");
        return;
    }
    settings->print = any->settings_print;
    report_ignored(rollout->served, settings);
    object_drop(watch->settings);
    watch->settings = FRL_MOVE(settings);
}

static frl_status load_and_run(const struct loading *loading, const struct candidate *candidate,
                               struct version **out)
{
    const char *file =
        json_string_value(json_object_get(loading->settings->tree, "default_model_filename"));
    FRL_AUTO(version) *version = NULL;
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s", candidate->path);
    if (file && *file && candidate->folder)
        FRL_TRY(settings_locate(candidate->folder, "", file, path));
    FRL_TRY(version_load(loading, path, &version));
    version->number = candidate->number;
    version->print = candidate->print;
    version->data_print = scan_data_print(version->model);
    snprintf(version->name, sizeof version->name, "%" PRId64, candidate->number);
    FRL_TRY(trial_begin(loading, version), "%s", path);
    *out = FRL_MOVE(version);
    return FRL_OK;
}

/* With nothing serving, as at a restart, a version whose first run fails is still compared with the
 * next one down that passes. Else a restart would let in what the rollout kept out. */
static struct version *load_elder(const struct rollout *rollout, const struct loading *loading,
                                  const struct candidate *candidate)
{
    const struct candidate *end = rollout->choices.items + rollout->choices.count;

    for (int tried = 0;
         ++candidate < end && tried < MOST_ELDERS_TRIED && !*loading->is_cancelled;) {
        FRL_AUTO(version) *elder = NULL;

        if (!settings_admit(loading->settings, candidate->number))
            continue;
        if (load_and_run(loading, candidate, &elder) == FRL_OK && elder->first_run == FRL_OK)
            return FRL_MOVE(elder);
        tried++;
    }
    return NULL;
}

static frl_status judge(const struct rollout *rollout, struct loading loading,
                        const struct candidate *candidate, struct version *version)
{
    FRL_AUTO(version) *lower = NULL;
    char failure[ERROR_CAPACITY] = "";

    if (version->first_run == FRL_OK)
        return FRL_OK;
    text_append(failure, sizeof failure, "%s", frl_last_error());
    if (!loading.elder)
        loading.elder = lower = load_elder(rollout, &loading, candidate);
    FRL_TRY(trial_compare(&loading, version), "%s", candidate->path);
    if (!version->has_passed && loading.elder && loading.elder->has_passed && !lower)
        version->fallback = object_retain(loading.elder);
    if (!version->has_passed)
        log_notice(FRL_LOG_WARNING,
                   "%s: %s fails on made-up inputs, and serves untried. model_warmup in "
                   "config.pbtxt can give it real ones. The failure: %s",
                   rollout->served->name, candidate->path, failure);
    return FRL_OK;
}

/* The version that a candidate is measured against; or NULL. */
static struct version *elder_for(const struct rollout *rollout, struct version *current)
{
    const struct lineup *old = rollout->served->lineup;
    struct version *elder = current ? current : old ? old->chosen : NULL;

    for (size_t i = 0; !elder && i < rollout->next->count; i++)
        elder = rollout->next->items[i]->has_passed ? rollout->next->items[i] : NULL;
    return elder && !elder->has_passed && elder->fallback ? elder->fallback : elder;
}

/* `current` is the serving version of its number, or NULL. */
static frl_status load(struct rollout *rollout, const struct candidate *candidate,
                       struct version *current, struct version **out)
{
    struct server *server = rollout->server;
    struct served *served = rollout->served;
    const int64_t start = clock_now();
    const struct loading loading = {.device = server->options.device,
                                    .options = &server->options.model,
                                    .settings = served->watch.settings,
                                    .elder = elder_for(rollout, current),
                                    .is_cancelled = &server->refuses};
    FRL_AUTO(version) *version = NULL;

    FRL_CHECK(candidate->print + loading.settings->print != served->watch.disproved_print,
              FRL_BAD_MODEL, "%s: %s", candidate->path, disproof);
    FRL_TRY(load_and_run(&loading, candidate, &version));
    if (current && rollout->occasion != ORDERED)
        FRL_TRY(trial_check_ports(current, version), "%s", candidate->path);
    FRL_TRY(judge(rollout, loading, candidate, version));
    if (candidate->number < 0)
        snprintf(version->name, sizeof version->name, "%" PRId64, ++served->watch.counter);
    served->figures.loads++;
    log_notice(FRL_LOG_INFO, "%s: version %s is loaded from %s, in %.2f s", served->name,
               version->name, candidate->path, (double)(clock_now() - start) * 1e-9);
    *out = FRL_MOVE(version);
    return FRL_OK;
}

/* The serving version is better than an older one, even if its own file has gone bad. */
static frl_status consider(struct rollout *rollout, const struct candidate *candidate)
{
    struct served *served = rollout->served;
    struct version *current = with_number(served->lineup, candidate->number), *version = NULL;

    if (!current || current->print != candidate->print ||
        current->settings != served->watch.settings ||
        current->data_print != scan_data_print(current->model)) {
        const frl_status status = load(rollout, candidate, current, &version);

        FRL_TRY(status == FRL_CANCELLED ? status : FRL_OK);
        if (status != FRL_OK)
            report(rollout, status, candidate->print + candidate->settings_print,
                   ". The old version serves on");
    }
    if (version || current)
        rollout->next->items[rollout->next->count++] = version ? version : object_retain(current);
    return FRL_OK;
}

static bool has_candidate(struct choices choices, int64_t number)
{
    for (size_t i = 0; i < choices.count; i++) {
        if (choices.items[i].number == number)
            return true;
    }
    return false;
}

static void check_named(struct rollout *rollout, const struct settings *settings, int64_t number)
{
    if (!has_candidate(rollout->choices, number))
        report(rollout,
               FRL_FAIL(FRL_BAD_MODEL, "%s names version %" PRId64 ", which has no folder",
                        settings->path, number),
               settings->print, ". What is loaded serves on");
}

/* The pinned version serves whatever the count, and if it cannot, the one that was chosen stays. */
static frl_status choose(struct rollout *rollout, const struct settings *settings)
{
    const struct lineup *old = rollout->served->lineup;
    const int64_t pinned = settings->default_version;
    struct lineup *next =
        memory_zeroed(1, sizeof *next + (rollout->choices.count + 1) * sizeof(void *));

    rollout->next = next;
    if (!next)
        return FRL_OUT_OF_MEMORY;
    for (size_t i = 0; i < json_array_size(settings->versions); i++)
        check_named(rollout, settings, json_integer_value(json_array_get(settings->versions, i)));
    if (pinned >= 0 && !settings->versions)
        check_named(rollout, settings, pinned);
    for (size_t i = 0; i < rollout->choices.count; i++) {
        const struct candidate *each = &rollout->choices.items[i];
        const bool is_wanted =
            next->count < settings->version_count || (pinned >= 0 && each->number == pinned);

        if (is_wanted && settings_admit(settings, each->number) &&
            !with_number(next, each->number) && (each->number >= 0 || next->count == 0))
            FRL_TRY(consider(rollout, each));
    }
    next->chosen = pinned >= 0 ? with_number(next, pinned) : next->items[0];
    if (!next->chosen && pinned >= 0 && old)
        next->chosen = with_number(next, old->chosen->number);
    if (!next->chosen && pinned >= 0 && old)
        next->chosen = next->items[next->count++] = object_retain(old->chosen);
    return FRL_OK;
}

frl_status rollout(struct server *server, struct served *served, struct choices choices,
                   enum occasion occasion)
{
    struct rollout rollout = {server, served, choices, occasion};
    struct watch *watch = &served->watch;

    server->is_loading = true;
    server->arrivals++;
    set_state(server, served, true);
    read_settings(&rollout);
    const frl_status status = watch->settings ? choose(&rollout, watch->settings) : FRL_OK;

    server->is_loading = false;
    if (status != FRL_OK || !rollout.next || !rollout.next->chosen)
        lineup_free(FRL_MOVE(rollout.next));
    if (status == FRL_CANCELLED) {
        log_notice(FRL_LOG_INFO, "%s: its load is given up", served->name);
        return FRL_FAIL(status, "the server is shutting down");
    }
    if (status != FRL_OK)
        report(&rollout, status, 0, ". What is loaded serves on");
    publish(server, served, rollout.next ? rollout.next : served->lineup, rollout.reason);
    watch->has_failed = rollout.first != FRL_OK;
    watch->retry_interval =
        occasion == RETRIED ? min64(2 * watch->retry_interval, LONGEST_RETRY_LOOKS) : 1;
    watch->retry_in = rollout.retries ? watch->retry_interval : 0;
    return rollout.first == FRL_OK ? FRL_OK : FRL_FAIL(rollout.first, "%s", rollout.reason);
}
