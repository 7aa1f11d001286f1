/* ferrule check. */
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/arrays.h"
#include "cli/commands/commands.h"
#include "cli/outputs.h"

/* The first value of a kind, and how many there are. */
struct finding {
    char name[256], node[256], op[128], shape[256], step[128], kernel[64];
    frl_comparison comparison;
    uint64_t count;
};

struct findings {
    struct finding difference, nan, infinity, largest;
    uint64_t step_count;
};

static void keep(struct finding *finding, const frl_checked_value *value)
{
    snprintf(finding->name, sizeof finding->name, "%s", value->name);
    snprintf(finding->node, sizeof finding->node, "%s", value->node);
    snprintf(finding->op, sizeof finding->op, "%s", value->op);
    snprintf(finding->shape, sizeof finding->shape, "%s", value->shape);
    snprintf(finding->step, sizeof finding->step, "%s", value->step);
    snprintf(finding->kernel, sizeof finding->kernel, "%s", value->kernel);
    finding->comparison = *value->comparison;
}

static void note(void *context, const frl_checked_value *value)
{
    struct findings *findings = context;
    const frl_comparison *comparison = value->comparison;

    findings->step_count += *value->kernel != '\0';
    if (comparison->differs && findings->difference.count++ == 0)
        keep(&findings->difference, value);
    if (comparison->nan_count > 0 && findings->nan.count++ == 0)
        keep(&findings->nan, value);
    if (comparison->infinity_count > 0 && findings->infinity.count++ == 0)
        keep(&findings->infinity, value);
    if (comparison->error > findings->largest.comparison.error && ++findings->largest.count)
        keep(&findings->largest, value);
}

static void print_comparison(const frl_comparison *c, bool json)
{
    const struct {
        const char *key;
        double value;
    } numbers[] = {{"error", c->error},
                   {"tolerance", c->tolerance},
                   {"count", (double)c->count},
                   {"differing_count", (double)c->differing_count},
                   {"worst_index", (double)c->worst_index},
                   {"worst_actual", c->worst_actual},
                   {"worst_expected", c->worst_expected},
                   {"nan_count", (double)c->nan_count},
                   {"infinity_count", (double)c->infinity_count}};

    for (size_t i = 0; json && i < COUNT_OF(numbers); i++) {
        printf(",\"%s\":", numbers[i].key);
        write_json_number(stdout, numbers[i].value);
    }
    if (json)
        printf(",\"differs\":%s}", c->differs ? "true" : "false");
    else if (!c->differs)
        printf("agrees, to %.2g of its largest element\n", c->error);
    else
        printf("differs in %" PRIu64 " of %" PRIu64 " elements. Element %" PRIu64
               " is %.7g, where %.7g is expected: "
               "%.2g of the largest, and the tolerance is %.2g\n",
               c->differing_count, c->count, c->worst_index, c->worst_actual, c->worst_expected,
               c->error, c->tolerance);
}

static void print_json_finding(const char *key, const struct finding *finding)
{
    printf(",\"%s\":%s", key, finding->count ? "" : "null");
    if (!finding->count)
        return;
    print_json_field("{\"name\":", finding->name);
    print_json_field(",\"node\":", finding->node);
    print_json_field(",\"op\":", finding->op);
    print_json_field(",\"step\":", finding->step);
    print_json_field(",\"kernel\":", finding->kernel);
    printf(",\"shape\":%s", finding->shape);
    print_comparison(&finding->comparison, true);
}

static void print_place(const char *title, const struct finding *finding)
{
    printf("%s: %s\"", title, *finding->op ? "" : "the input ");
    print_name(finding->name, 0);
    printf("\" %s%s", finding->shape, *finding->op ? ", from " : "");
    print_name(finding->op, 0);
    fputs(*finding->node ? " \"" : "", stdout);
    print_name(finding->node, 0);
    fputs(*finding->node ? "\"" : "", stdout);
}

static void print_findings(const struct findings *f)
{
    printf("%" PRIu64 " values were compared with the reference kernels, and %" PRIu64 " differ.\n",
           f->step_count, f->difference.count);
    const struct finding *shown = f->difference.count ? &f->difference : &f->largest;

    if (shown->count) {
        print_place(f->difference.count ? "first difference" : "largest error", shown);
        fputs("\n  as computed by ", stdout);
        print_name(shown->step, 0);
        printf(" (%s), it ", shown->kernel);
        print_comparison(&shown->comparison, false);
    }
    if (f->nan.count) {
        print_place("first NaN", &f->nan);
        printf(": %" PRIu64 " of its elements\n", f->nan.comparison.nan_count);
    }
    if (f->infinity.count) {
        print_place("first infinity", &f->infinity);
        printf(": %" PRIu64 " of its elements\n", f->infinity.comparison.infinity_count);
    }
    if (!f->nan.count && !f->infinity.count)
        puts("No value is NaN or infinite.");
}

static bool is_folder(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static int add_file(struct arrays *expected, const char *name, const char *path)
{
    frl_tensor tensor = {0};

    TRY_FRL(frl_tensor_load_npy(path, &tensor));
    TRY_FRL(arrays_add(expected, name, tensor));
    return 0;
}

/* As `ferrule run -o` writes it. */
static int add_folder(struct arrays *expected, const struct session *outline, const char *folder)
{
    const size_t before = expected->list.count;
    char path[PATH_MAX];

    for (size_t i = 0; i < outline->info.output_count; i++) {
        TRY(output_path(outline, &(struct arguments){.output = folder}, i, -1, path));
        if (is_regular_file(path))
            TRY(add_file(expected, session_output(outline, i).name, path));
    }
    return expected->list.count > before
               ? 0
               : fail("%s has no .npy file that is named after an output", folder);
}

static int add_expected(struct arrays *expected, const struct session *outline,
                        const char *argument)
{
    const char *equals = is_regular_file(argument) ? NULL : strchr(argument, '=');
    const size_t before = expected->list.count;
    const char *name = NULL;

    if (is_folder(argument))
        return add_folder(expected, outline, argument);
    if (is_npz_file(argument)) {
        TRY(arrays_read_npz(expected, argument));
        for (size_t i = before; i < expected->list.count; i++) {
            const size_t place = unnamed_place(expected->list.items[i].name);

            if (place < outline->info.output_count)
                expected->list.items[i].name = session_output(outline, place).name;
        }
        return 0;
    }
    if (!equals && outline->info.output_count != 1)
        return misuse("the model has %zu outputs, so write NAME=%s", outline->info.output_count,
                      argument);
    if (!equals)
        return add_file(expected, session_output(outline, 0).name, argument);
    while (!is_regular_file(equals + 1) && strchr(equals + 1, '='))
        equals = strchr(equals + 1, '=');
    TRY_FRL(region_string(&expected->region, argument, (size_t)(equals - argument), &name));
    return add_file(expected, name, equals + 1);
}

/* Sets `*has_differed` for one that differs, in its shape too. */
static int compare_expected(const struct session *session, const struct named_array *expected,
                            const struct arguments *arguments, bool *has_differed)
{
    frl_comparison comparison = FRL_SIZED(frl_comparison);
    size_t index = 0;

    TRY_FRL(frl_model_find_output(session->model, expected->name, &index));
    const bool has_shape = frl_tensor_compare(session->outputs[index], expected->tensor,
                                              arguments->tolerance, &comparison) == FRL_OK;

    if (arguments->json) {
        print_json_field("{\"name\":", expected->name);
    } else {
        fputs("against the saved \"", stdout);
        print_name(expected->name, 0);
        fputs("\": ", stdout);
    }
    if (has_shape) {
        fputs(arguments->json ? "" : "it ", stdout);
        print_comparison(&comparison, arguments->json);
    } else if (arguments->json) {
        print_json_field(",\"differs\":true,\"reason\":", frl_last_error());
        putchar('}');
    } else {
        puts(frl_last_error());
    }
    *has_differed |= !has_shape || comparison.differs;
    return 0;
}

/* An infinity inside a model is usual, as in an attention mask. */
static bool has_infinite_output(const struct session *session)
{
    for (size_t i = 0; i < session->info.output_count; i++) {
        frl_comparison own = FRL_SIZED(frl_comparison);

        if (frl_tensor_compare(session->outputs[i], session->outputs[i], 0, &own) == FRL_OK &&
            own.infinity_count > 0)
            return true;
    }
    return false;
}

static int report(const struct session *session, const struct arguments *arguments,
                  const struct findings *findings, const struct arrays *expected)
{
    bool has_differed = false;

    if (arguments->json) {
        printf("{\"compared_value_count\":%" PRIu64 ",\"differing_value_count\":%" PRIu64,
               findings->step_count, findings->difference.count);
        print_json_finding("first_difference", &findings->difference);
        print_json_finding("first_nan", &findings->nan);
        print_json_finding("first_infinity", &findings->infinity);
        print_json_finding("largest_error", &findings->largest);
        fputs(",\"expected\":[", stdout);
    } else {
        print_findings(findings);
    }
    for (size_t i = 0; i < expected->list.count; i++) {
        fputs(arguments->json && i ? "," : "", stdout);
        TRY(compare_expected(session, &expected->list.items[i], arguments, &has_differed));
    }
    const char *cause = findings->difference.count     ? "a step differs from the reference kernels"
                        : findings->nan.count          ? "a value is NaN"
                        : has_differed                 ? "a value differs from the saved one"
                        : has_infinite_output(session) ? "an output is infinite"
                                                       : NULL;

    if (arguments->json)
        printf("],\"passed\":%s}\n", cause ? "false" : "true");
    return cause ? fail("the check failed: %s", cause) : 0;
}

int command_check(const struct arguments *arguments)
{
    SESSION(outline);
    SESSION(session);
    __attribute__((cleanup(arrays_close))) struct arrays expected = {0};
    struct findings findings = {0};
    struct arguments own = *arguments;
    const char **names = NULL;

    if (arguments->expected.count > 0)
        TRY(session_describe(arguments, false, &outline));
    for (size_t i = 0; i < arguments->expected.count; i++)
        TRY(add_expected(&expected, &outline, arguments->expected.items[i]));
    TRY_FRL(REGION_NEW(&expected.region, names, expected.list.count));
    for (size_t i = 0; i < expected.list.count; i++)
        names[i] = expected.list.items[i].name;
    own.values = (struct word_list){names, expected.list.count};
    own.is_checked = true;
    TRY(session_open(&own, &session));
    TRY(session_fill_inputs(&session, arguments, expected.list.count == 0));
    TRY(session_run(&session, &(frl_run_options){sizeof(frl_run_options), .check = note,
                                                 .check_context = &findings,
                                                 .check_tolerance = arguments->tolerance}));
    return report(&session, arguments, &findings, &expected);
}
