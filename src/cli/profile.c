/* Time by step. A node that runs many times, in a loop, is one row. */
#include <stdlib.h>
#include <string.h>

#include "cli.h"

struct row {
    char node[160], op[48], kernel[32], shape[256];
    frl_device_type device;
    double seconds, serial_seconds, flops;
    int64_t pieces;
};

struct profile {
    struct row *rows;
    size_t count, capacity;
    size_t next; /* where the next step is expected */
    bool out_of_memory;
};

static struct row *find_row(struct profile *profile, const struct row *wanted)
{
    for (size_t i = 0; i < profile->count; i++) {
        struct row *row = &profile->rows[(profile->next + i) % profile->count];

        if (memcmp(row, wanted, offsetof(struct row, device)) == 0)
            return row;
    }
    if (profile->count == profile->capacity) {
        struct row *grown = reallocarray(profile->rows, 2 * profile->capacity + 1, sizeof *grown);

        if (!grown)
            return NULL;
        profile->rows = grown;
        profile->capacity = 2 * profile->capacity + 1;
    }
    profile->rows[profile->count] = *wanted;
    return &profile->rows[profile->count++];
}

static void record(void *context, const frl_profile_step *step)
{
    struct profile *profile = context;
    struct row wanted = {.device = step->device_type};

    snprintf(wanted.node, sizeof wanted.node, "%s", step->node);
    snprintf(wanted.op, sizeof wanted.op, "%s", step->op);
    snprintf(wanted.kernel, sizeof wanted.kernel, "%s", step->kernel);
    snprintf(wanted.shape, sizeof wanted.shape, "%s", step->shape);
    struct row *row = find_row(profile, &wanted);
    profile->out_of_memory |= !row;
    if (row) {
        row->seconds += step->seconds;
        row->serial_seconds += step->serial_seconds;
        row->flops += step->flops;
        row->pieces = step->pieces;
        profile->next = (size_t)(row - profile->rows) + 1;
    }
}

static void print_row(const struct row *row, double runs, double total_seconds, bool json)
{
    const char *device = row->device == FRL_DEVICE_CPU ? "cpu" : "cuda";
    double milliseconds = row->seconds / runs * 1e3;
    double gflops = row->seconds > 0 ? row->flops / row->seconds * 1e-9 : 0;
    char rate[32] = "-";

    if (json) {
        print_json_field("{\"node\":", row->node);
        printf(",\"shape\":%s", row->shape);
        printf(",\"op\":\"%s\",\"kernel\":\"%s\",\"device\":\"%s\",\"ms\":%.6g,\"gflops\":%.6g",
               row->op, row->kernel, device, milliseconds, gflops);
        printf(",\"pieces\":%" PRId64 ",\"serial_ms\":%.6g}", row->pieces,
               row->serial_seconds / runs * 1e3);
        return;
    }
    if (gflops > 0)
        snprintf(rate, sizeof rate, "%.1f", gflops);
    printf("%9.4f %5.1f%% %8s %6" PRId64 "  %-6s %-18s %-14s %-20s ", milliseconds,
           100 * row->seconds / total_seconds, rate, row->pieces, device, row->op, row->kernel,
           row->shape);
    print_name(row->node, 0);
    putchar('\n');
}

/* What tells where a model loses time, as shares of it. */
static void print_shares(const struct profile *profile, double total_seconds, bool json)
{
    struct {
        const char *name, *meaning;
        double seconds;
    } shares[] = {{"serial", "in which one thread worked alone"},
                  {"portable", "in operators that had no tuned kernel"},
                  {"copy", "in copies from one layout or storage to another"}};

    for (size_t i = 0; i < profile->count; i++) {
        const struct row *row = &profile->rows[i];

        shares[0].seconds += row->serial_seconds;
        for (size_t k = 1; k < sizeof shares / sizeof *shares; k++)
            shares[k].seconds += strcmp(row->kernel, shares[k].name) == 0 ? row->seconds : 0;
    }
    for (size_t k = 0; k < sizeof shares / sizeof *shares; k++) {
        const double share = total_seconds > 0 ? shares[k].seconds / total_seconds : 0;

        if (json)
            printf(",\"%s_share\":%.6g", shares[k].name, share);
        else
            printf("%s: %.1f%% of the time, %s\n", shares[k].name, 100 * share, shares[k].meaning);
    }
}

static int collect_and_print(struct session *session, int64_t runs, bool json,
                             struct profile *profile)
{
    frl_run_options options = FRL_SIZED(frl_run_options);
    double total_seconds = 0;

    options.profile = record;
    options.profile_context = profile;
    for (int64_t i = 0; i < runs; i++)
        TRY(session_run(session, &options));
    if (profile->out_of_memory)
        return fail("out of memory");
    for (size_t i = 0; i < profile->count; i++)
        total_seconds += profile->rows[i].seconds;
    if (json)
        putchar('[');
    else
        printf("%9s %6s %8s %6s  %-6s %-18s %-14s %-20s %s\n", "ms", "share", "GFLOP/s", "pieces",
               "device", "operator", "kernel", "output", "node");
    for (size_t i = 0; i < profile->count; i++) {
        fputs(json && i ? "," : "", stdout);
        print_row(&profile->rows[i], (double)runs, total_seconds, json);
    }
    putchar(json ? ']' : '\n');
    print_shares(profile, total_seconds, json);
    return 0;
}

int print_profile(struct session *session, int64_t runs, bool json)
{
    struct profile profile = {0};
    int status = collect_and_print(session, runs, json, &profile);

    free(profile.rows);
    return status;
}
