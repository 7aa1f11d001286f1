/* ModelProto. */
#include <string.h>

#include "formats/onnx/reader.h"
#include "ops/table.h"

enum {
    MODEL_IR_VERSION = 1,
    MODEL_PRODUCER = 2,
    MODEL_DOMAIN = 4,
    MODEL_VERSION = 5,
    MODEL_DESCRIPTION = 6,
    MODEL_GRAPH = 7,
    MODEL_OPSET = 8,
    MODEL_PROPERTY = 14,
    MODEL_FUNCTION = 25
};
enum {
    OPSET_DOMAIN = 1,
    OPSET_VERSION = 2
};

enum {
    PROPERTY_KEY = 1,
    PROPERTY_VALUE = 2
};

frl_status onnx_read_domain(struct onnx_reader *reader, struct wire wire, const char **out)
{
    FRL_TRY(wire_name(wire, reader->kept, out));
    if (strcmp(*out, "ai.onnx") == 0)
        *out = "";
    return FRL_OK;
}

frl_status onnx_read_opset(struct onnx_reader *reader, struct wire message, struct map *opsets)
{
    const char *domain = "";
    int *version = NULL;

    FRL_TRY(REGION_NEW(reader->scratch, version, 1));
    for (struct wire_field field; wire_more(&message);) {
        FRL_TRY(wire_field(&message, &field));
        if (field.number == OPSET_DOMAIN)
            FRL_TRY(onnx_read_domain(reader, field.body, &domain));
        else if (field.number == OPSET_VERSION)
            *version = (int)clamp64(field.value, 0, INT32_MAX);
    }
    return map_put(reader->scratch, opsets, domain, strlen(domain), version);
}

/* Leaves `*out` alone if the message has no such field. */
static frl_status read_text_field(struct wire message, uint64_t number, struct region *region,
                                  frl_string *out)
{
    for (struct wire_field field; wire_more(&message);) {
        FRL_TRY(wire_field(&message, &field));
        if (field.number == number)
            return wire_string(field.body, region, out);
    }
    return FRL_OK;
}

static frl_status read_metadata(const struct wire_field *field, struct region *region,
                                struct metadata *metadata)
{
    struct property property = {{"", 0}, {"", 0}};
    const char **texts[] = {[MODEL_PRODUCER] = &metadata->producer,
                            [MODEL_DOMAIN] = &metadata->domain,
                            [MODEL_DESCRIPTION] = &metadata->description};

    if (field->number == MODEL_VERSION)
        metadata->version = field->value;
    if (field->number < COUNT_OF(texts) && texts[field->number]) {
        FRL_TRY(wire_string(field->body, region, &property.value));
        *texts[field->number] = property.value.data;
    }
    if (field->number != MODEL_PROPERTY)
        return FRL_OK;
    FRL_TRY(read_text_field(field->body, PROPERTY_KEY, region, &property.key));
    FRL_TRY(read_text_field(field->body, PROPERTY_VALUE, region, &property.value));
    return LIST_PUSH(region, metadata->properties, property);
}

frl_status onnx_read(const struct model_file *file, struct module *module)
{
    REGION_SCOPE(scratch);
    struct onnx_reader reader = {
        .file = file, .module = module, .kept = &module->region, .scratch = &scratch};
    struct wire message = {.end = file->source->size};
    struct wire graph = {0};

    FRL_TRY(REGION_NEW(&scratch, message.file, 1));
    message.file->source = file->source;
    reader.wire = message.file;
    /* The IR version is not checked: what a newer one adds is refused where it is met. */
    for (struct wire_field field; wire_more(&message);) {
        FRL_TRY(wire_field(&message, &field));
        FRL_TRY(read_metadata(&field, &module->region, &module->metadata));
        if (field.number == MODEL_OPSET)
            FRL_TRY(onnx_read_opset(&reader, field.body, &reader.opsets));
        else if (field.number == MODEL_FUNCTION)
            FRL_TRY(onnx_read_function(&reader, field.body));
        else if (field.number == MODEL_GRAPH)
            graph = field.body;
        else if (field.number == MODEL_IR_VERSION)
            reader.ir_version = field.value;
    }
    FRL_CHECK(graph.file, FRL_BAD_MODEL, "it has no graph: it is truncated, or not an ONNX model");
    FRL_CHECK(reader.opsets.count > 0, FRL_BAD_MODEL,
              "it names no opset: it is truncated, or not an ONNX model");
    const int *opset = map_get(&reader.opsets, "", 0);

    module->opset = opset ? *opset : 0;
    FRL_CHECK(
        module->opset <= NEWEST_OPSET, FRL_UNSUPPORTED,
        "its opset, %d, is newer than %d, the newest that this version of Ferrule knows. Export it "
        "with an older one",
        module->opset, NEWEST_OPSET);
    return onnx_read_graph(&reader, graph, &module->graph);
}
