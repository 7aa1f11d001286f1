/* Where a model's time goes: by operator, by kernel and by node. */
#include <string.h>

#include "cli/commands/profile.h"

enum {
    USUAL_NODES = 15
};

struct table {
    frl_profile_grouping grouping;
    bool json;
    double runs;
    size_t most, count; /* of rows */
    /* Of all steps. */
    double seconds, serial_seconds, portable_seconds, copy_seconds;
};

static void add_up(void *context, const frl_profile_step *total)
{
    struct table *table = context;

    table->seconds += total->seconds;
    table->serial_seconds += total->serial_seconds;
    table->portable_seconds += strcmp(total->kernel, "portable") == 0 ? total->seconds : 0;
    table->copy_seconds += strcmp(total->kernel, "copy") == 0 ? total->seconds : 0;
}

static double share_of(const struct table *table, double seconds)
{
    return table->seconds > 0 ? seconds / table->seconds : 0;
}

static void print_json_row(const struct table *table, const frl_profile_step *total, double gflops)
{
    print_json_field(table->count > 1 ? ",{\"node\":" : "{\"node\":", total->node);
    print_json_field(",\"op\":", total->op);
    print_json_field(",\"kernel\":", total->kernel);
    printf(",\"shape\":%s,\"device\":\"%s\",\"ms\":%.6g,\"gflops\":%.6g",
           *total->shape ? total->shape : "null",
           total->device_type == FRL_DEVICE_CPU ? "cpu" : "cuda",
           total->seconds / table->runs * 1e3, gflops);
    printf(",\"pieces\":%" PRId64 ",\"serial_ms\":%.6g,\"calls\":%.6g}", total->pieces,
           total->serial_seconds / table->runs * 1e3, (double)total->calls / table->runs);
}

static void print_row(void *context, const frl_profile_step *total)
{
    struct table *table = context;
    const double gflops = total->seconds > 0 ? total->flops / total->seconds * 1e-9 : 0;
    char rate[32] = "-";

    if (table->count++ >= table->most)
        return;
    if (table->json) {
        print_json_row(table, total, gflops);
        return;
    }
    if (gflops > 0)
        snprintf(rate, sizeof rate, "%.1f", gflops);
    printf("%9.4f %5.1f%% %8s %6.4g  ", total->seconds / table->runs * 1e3,
           100 * share_of(table, total->seconds), rate, (double)total->calls / table->runs);
    if (table->grouping >= FRL_PROFILE_BY_OPERATOR) {
        print_name(table->grouping == FRL_PROFILE_BY_OPERATOR ? total->op : total->kernel, 0);
    } else {
        printf("%6" PRId64 "  %-6s ", total->pieces,
               total->device_type == FRL_DEVICE_CPU ? "cpu" : "cuda");
        print_name(total->op, 18);
        printf(" %-14s %-20s ", total->kernel, total->shape);
        print_name(total->node, 0);
    }
    putchar('\n');
}

static int print_table(frl_profiler profiler, struct table table, frl_profile_grouping grouping,
                       size_t most)
{
    static const char *const keys[] = {[FRL_PROFILE_BY_STEP] = "steps",
                                       [FRL_PROFILE_BY_NODE] = "by_node",
                                       [FRL_PROFILE_BY_OPERATOR] = "by_operator",
                                       [FRL_PROFILE_BY_KERNEL] = "by_kernel"};

    table.grouping = grouping;
    table.most = most;
    if (table.json)
        printf(",\"%s\":[", keys[grouping]);
    else
        printf("\n%9s %6s %8s %6s  %s\n", "ms", "share", "GFLOP/s", "calls",
               grouping == FRL_PROFILE_BY_OPERATOR ? "operator"
               : grouping == FRL_PROFILE_BY_KERNEL
                   ? "kernel"
                   : "pieces  device operator           kernel         output               node");
    TRY_FRL(frl_profiler_totals(profiler, grouping, print_row, &table));
    if (table.json)
        putchar(']');
    else if (table.count > most)
        printf("and %zu more nodes. --top N lists more, and --steps every step in its order\n",
               table.count - most);
    return 0;
}

static void print_shares(const struct table *table)
{
    const struct {
        const char *name, *meaning;
        double seconds;
    } shares[] = {{"serial", "in which one thread worked alone", table->serial_seconds},
                  {"portable", "in operators that had no tuned kernel", table->portable_seconds},
                  {"copy", "in copies from one layout or storage to another", table->copy_seconds}};

    for (size_t i = 0; i < COUNT_OF(shares); i++) {
        const double share = share_of(table, shares[i].seconds);

        if (table->json)
            printf(",\"%s_share\":%.6g", shares[i].name, share);
        else
            printf("%s%s: %.1f%% of the time, %s\n", i ? "" : "\n", shares[i].name, 100 * share,
                   shares[i].meaning);
    }
}

static void release_profiler(const frl_profiler *profiler)
{
    frl_profiler_release(*profiler);
}

int print_profile(struct session *session, const struct arguments *arguments, int64_t runs)
{
    __attribute__((cleanup(release_profiler))) frl_profiler profiler = {0};
    struct table table = {.json = arguments->json, .runs = (double)runs};

    TRY_FRL(frl_profiler_create(&profiler));
    for (int64_t i = 0; i < runs; i++)
        TRY(session_run(session,
                        &(frl_run_options){sizeof(frl_run_options), .profiler = profiler}));
    if (arguments->trace)
        TRY_FRL(frl_profiler_save_trace(profiler, arguments->trace));
    TRY_FRL(frl_profiler_totals(profiler, FRL_PROFILE_BY_STEP, add_up, &table));
    TRY(print_table(profiler, table, FRL_PROFILE_BY_OPERATOR, SIZE_MAX));
    TRY(print_table(profiler, table, FRL_PROFILE_BY_KERNEL, SIZE_MAX));
    TRY(print_table(profiler, table, FRL_PROFILE_BY_NODE,
                    arguments->top ? (size_t)arguments->top : USUAL_NODES));
    if (arguments->json || arguments->lists_steps)
        TRY(print_table(profiler, table, FRL_PROFILE_BY_STEP, SIZE_MAX));
    print_shares(&table);
    return 0;
}
