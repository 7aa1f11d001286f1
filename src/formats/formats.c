/* Recognizing files by their content, those that are often mistaken for a model too. */
#include "formats/formats.h"

#include <string.h>
#include <strings.h>

enum {
    HEAD_BYTES = 512
};

static const struct near_miss {
    size_t offset;
    const char *magic;
    const char *diagnosis;
} near_misses[] = {
    {.offset = 0,
     .magic = "PK\3\4",
     .diagnosis =
         "a zip archive or a PyTorch checkpoint. Unpack it, or export it with torch.onnx.export"},
    {.offset = 0,
     .magic = "\x80\x02",
     .diagnosis = "a pickle, as PyTorch and Paddle save them. Export the model to ONNX"},
    {.offset = 0,
     .magic = "\x80\x04",
     .diagnosis = "a pickle, as PyTorch and Paddle save them. Export the model to ONNX"},
    {.offset = 0, .magic = "\x1f\x8b", .diagnosis = "a gzip archive. Unpack it first"},
    {.offset = 0, .magic = "BZh", .diagnosis = "a bzip2 archive. Unpack it first"},
    {.offset = 0,
     .magic = "\xfd"
              "7zXZ",
     .diagnosis = "an xz archive. Unpack it first"},
    {.offset = 0, .magic = "\x28\xb5\x2f\xfd", .diagnosis = "a zstd archive. Unpack it first"},
    {.offset = 257, .magic = "ustar", .diagnosis = "a tar archive. Unpack it first"},
    {.offset = 0,
     .magic = "GGUF",
     .diagnosis = "a GGUF file, for llama.cpp. Use the model's ONNX export"},
    {.offset = 0,
     .magic = "IMOD",
     .diagnosis = "an Ascend .om file. Use the ONNX file that it was made from"},
    {.offset = 0,
     .magic = "\x89HDF",
     .diagnosis = "an HDF5 file, as Keras saves them. Export the model to ONNX"},
    {.offset = 0, .magic = "\x93NUMPY", .diagnosis = "a NumPy array, not a model"},
    {.offset = 4, .magic = "TFL3", .diagnosis = "a TensorFlow Lite model. Convert it to ONNX"},
    {.offset = 4,
     .magic = "ORTM",
     .diagnosis = "in ONNX Runtime's own .ort format. Use the ONNX file that it was made from"},
    {.offset = 8,
     .magic = "{\"",
     .diagnosis =
         "a safetensors file, which holds weights but no graph. Use the model's ONNX export"},
};

static bool is_web_page(const char *head)
{
    const char *start = head + strspn(head, "\xef\xbb\xbf \t\r\n");

    return strncasecmp(start, "<!doctype", 9) == 0 || strncasecmp(start, "<html", 5) == 0 ||
           strncmp(start, "<?xml", 5) == 0;
}

frl_status format_diagnose(const struct source *source)
{
    static const char lfs_magic[] = "version https://git-lfs";
    char head[HEAD_BYTES + 1] = {0};

    FRL_TRY(source_read(source, 0, (size_t)min64(HEAD_BYTES, (int64_t)source->size), head));
    FRL_CHECK(strncmp(head, lfs_magic, strlen(lfs_magic)) != 0, FRL_BAD_MODEL,
              "%s is a Git LFS pointer (%" PRIu64 " bytes), not the model. Run `git lfs pull`",
              source->name, source->size);
    FRL_CHECK(!is_web_page(head), FRL_BAD_MODEL,
              "%s is a saved web page, not the model. Download the file itself, by its raw link",
              source->name);
    for (size_t i = 0; i < COUNT_OF(near_misses); i++) {
        const struct near_miss *miss = &near_misses[i];

        FRL_CHECK(memcmp(head + miss->offset, miss->magic, strlen(miss->magic)) != 0, FRL_BAD_MODEL,
                  "%s is %s", source->name, miss->diagnosis);
    }
    return FRL_OK;
}

/* Neither protobuf has a magic number. But field 1 is a message in Paddle's, and a number in
 * ONNX's. */
static frl_status read_by_content(const struct model_file *file, struct module *module)
{
    static const char message_in_field_1 = 1 << 3 | 2;
    char head[HEAD_BYTES + 1] = {0};

    FRL_TRY(
        source_read(file->source, 0, (size_t)min64(HEAD_BYTES, (int64_t)file->source->size), head));
    const char *text = head + strspn(head, "\xef\xbb\xbf \t\r\n");

    /* That byte is a newline too. */
    if (*text == '{' && text[1 + strspn(text + 1, " \t\r\n")] == '"')
        return paddle_read_json(file, module);
    if (*head == message_in_field_1)
        return paddle_read_protobuf(file, module);
    FRL_CHECK(!file->weights, FRL_BAD_MODEL,
              "it is no Paddle graph, so it takes no file of weights");
    return onnx_read(file, module);
}

frl_status format_read(const struct model_file *file, struct module **out)
{
    FRL_AUTO(module) *module = NULL;

    FRL_CHECK(file->source->size > 0, FRL_BAD_MODEL, "%s is empty (0 bytes)", file->source->name);
    FRL_TRY(module_create(&module));
    FRL_TRY(module_keep_source(module, file->source));
    frl_status status = read_by_content(file, module);
    if (status == FRL_BAD_MODEL) {
        FRL_TRY(module_check_sources(module));
        FRL_TRY(format_diagnose(file->source));
    }
    FRL_TRY(status, "%s", file->source->name);
    for (size_t i = 0; i < file->overridable_count; i++)
        FRL_CHECK(module_find_default(module, file->overridable[i]), FRL_INVALID_ARGUMENT,
                  "%s has no input \"%.200s\" with a default to override", file->source->name,
                  file->overridable[i]);
    for (size_t i = 0; file->replacements && i < file->replacements->count; i++)
        FRL_CHECK(file->is_replaced[i], FRL_INVALID_ARGUMENT,
                  "%s has no weight \"%.200s\" to replace", file->source->name,
                  file->replacements->items[i].name);
    *out = FRL_MOVE(module);
    return FRL_OK;
}
