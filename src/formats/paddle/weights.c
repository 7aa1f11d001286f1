/* Weights: records with no names, all in one file in the order of their variables' names, or each
 * in a file named after its variable. Nothing but their types and shapes ties them to a graph. */
#include "formats/paddle/weights.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "formats/paddle/translation/types.h"

static frl_status skip(struct wire *wire, uint64_t bytes, struct wire *skipped)
{
    PADDLE_CHECK(bytes <= wire_size(wire), "the file ends within it");
    *skipped = (struct wire){wire->file, wire->position, wire->position + bytes};
    wire->position += bytes;
    return FRL_OK;
}

static frl_status read_number(struct wire *wire, size_t bytes, uint64_t *out)
{
    struct wire own;

    *out = 0;
    FRL_TRY(skip(wire, bytes, &own));
    return wire_bytes(&own, bytes, out);
}

static frl_status read_header(struct wire *wire, struct paddle_type *type)
{
    uint64_t version = 0, levels = 0, bytes = 0;
    struct wire part;

    FRL_TRY(read_number(wire, sizeof(uint32_t), &version));
    PADDLE_CHECK((version & 0xFF) != 0x80, "it is a pickle, as paddle.save writes for training. "
                                           "Export the model with paddle.jit.save");
    PADDLE_CHECK(version == 0, "it is not a tensor as Paddle saves them");
    FRL_TRY(read_number(wire, sizeof(uint64_t), &levels));
    for (; levels > 0; levels--) {
        FRL_TRY(read_number(wire, sizeof(uint64_t), &bytes));
        FRL_TRY(skip(wire, bytes, &part));
    }
    FRL_TRY(skip(wire, sizeof(uint32_t), &part));
    FRL_TRY(read_number(wire, sizeof(uint32_t), &bytes));
    FRL_TRY(skip(wire, bytes, &part));
    return paddle_read_type(part, type);
}

static frl_status read_record(struct module *module, struct wire *wire,
                              const struct paddle_variable *weight)
{
    const struct view declared = {weight->type.dtype, weight->type.shape};
    struct paddle_type type;
    struct wire data;

    PADDLE_CHECK(wire_more(wire), "the file ends before it");
    FRL_TRY(read_header(wire, &type));
    const struct view stored = {type.dtype, type.shape};

    FRL_CHECK(type.dtype, FRL_UNSUPPORTED, "its type is not supported");
    PADDLE_CHECK(shape_check(&type.shape) == FRL_OK && type.dtype == declared.dtype &&
                     shape_equal(&type.shape, &declared.shape),
                 "the graph has it as %s, and the file as %s", view_format(&declared).text,
                 view_format(&stored).text);
    FRL_TRY(skip(wire, view_bytes(&stored), &data));
    FRL_TRY(module_add_constant(module, type.dtype, &type.shape, &weight->value->constant));
    struct constant *constant = weight->value->constant;

    constant->source = wire->file->source;
    constant->offset = data.position;
    module->weight_bytes += view_bytes(&stored);
    if (shape_count(&type.shape) > SMALL_CONSTANT && type.dtype != FRL_BOOL)
        return FRL_OK;
    FRL_TRY(constant_make_resident(constant));
    for (size_t i = 0; type.dtype == FRL_BOOL && i < view_bytes(&stored); i++)
        ((uint8_t *)constant->view.data)[i] = ((uint8_t *)constant->view.data)[i] != 0;
    return FRL_OK;
}

static frl_status read_records(struct module *module, struct source *source,
                               const struct paddle_variable *weights, size_t count)
{
    FRL_BUFFER(struct wire_file) *file = NULL;

    FRL_TRY(MEMORY_NEW(file, 1));
    FRL_TRY(module_keep_source(module, source));
    file->source = source;
    struct wire wire = {file, 0, source->size};

    for (size_t i = 0; i < count; i++) {
        const frl_status status = read_record(module, &wire, &weights[i]);

        if (status == FRL_BAD_MODEL && i == 0)
            FRL_TRY(format_diagnose(source));
        FRL_TRY(status, "%s is cut short, or is not this graph's: the weight \"%s\"", source->name,
                weights[i].name);
    }
    PADDLE_CHECK(!wire_more(&wire),
                 "%s is not this graph's: %" PRIu64 " bytes follow the last of its %zu weights",
                 source->name, wire_size(&wire), count);
    return FRL_OK;
}

/* Leaves `*out` NULL if there is no such file beside the graph. */
static frl_status open_combined(const struct model_file *file, char *expected, struct source **out)
{
    static const char *const names[] = {"__params__", "params", "param"};
    const char *path = file->source->name, *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path, *dot = strrchr(name, '.');
    char other[PATH_MAX];

    snprintf(expected, PATH_MAX, "%.*s.pdiparams", (int)(dot ? (size_t)(dot - path) : strlen(path)),
             path);
    if (access(expected, F_OK) == 0)
        return source_open(expected, out);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        snprintf(other, sizeof other, "%.*s%s", (int)(name - path), path, names[i]);
        if (access(other, F_OK) == 0)
            return source_open(other, out);
    }
    return FRL_OK;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct paddle_variable *)a)->name,
                  ((const struct paddle_variable *)b)->name);
}

frl_status paddle_bind_weights(struct paddle_reader *reader)
{
    const struct model_file *file = reader->file;
    struct paddle_variable *weights = reader->weights.items;
    FRL_AUTO(source) *combined = object_retain(file->weights);
    char expected[PATH_MAX] = "";

    if (reader->weights.count > 0)
        qsort(weights, reader->weights.count, sizeof *weights, by_name);
    if (!combined && reader->weights.count > 0 && file->source->is_file)
        FRL_TRY(open_combined(file, expected, &combined));
    if (combined)
        return read_records(reader->module, combined, weights, reader->weights.count);
    FRL_CHECK(reader->weights.count == 0 || file->folder, FRL_INVALID_ARGUMENT,
              "a Paddle graph in memory needs its weights too. Use frl_model_load_parts");
    for (size_t i = 0; i < reader->weights.count; i++) {
        FRL_AUTO(source) *own = NULL;
        const frl_status status = format_open_data(file, weights[i].name, &own);

        FRL_CHECK(status != FRL_IO_ERROR || i > 0 || !*expected, FRL_IO_ERROR,
                  "its weights are missing. They belong in %s", expected);
        FRL_TRY(status, "the weight \"%s\"", weights[i].name);
        FRL_TRY(read_records(reader->module, own, &weights[i], 1));
    }
    return FRL_OK;
}
