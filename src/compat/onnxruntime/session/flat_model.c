/* Models in ONNX Runtime's own .ort format, which Rust's `ort` loads even to clone a tensor. It is
 * ONNX's messages as a FlatBuffer, so it is spelled again in protobuf, for the core to read. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "compat/onnxruntime/session/session.h"

enum form {
    END,
    NUMBER_32,
    NUMBER_64,
    FLOAT,
    BYTES,
    FLOATS,
    MESSAGE,
    MERGED, /* a table whose fields belong to the message that holds it */
    /* From here on, each item of a vector is a field. */
    EACH_NUMBER,
    EACH_BYTES,
    EACH_MESSAGE,
    EACH_PORT /* a name, which stands for that entry of the graph's values */
};

/* A table's field `index` becomes the message's field `number`. */
struct field {
    enum form form;
    unsigned index, number;
    const struct field *fields;
    uint8_t choice; /* in a union: what the field before must hold */
};

enum {
    GRAPH_VALUES = 1,
    VALUE_NAME = 0,
    MOST_DEPTH = 128,
    /* Tables may be shared, so a small file could stand for a vast model. */
    MOST_GROWTH = 16,
    LENGTH_BYTES = 6,
    WIRE_NUMBER = 0,
    WIRE_LENGTH = 2,
    WIRE_FLOAT = 5
};

static const struct field type[4], graph[6];

/* clang-format off */
static const struct field
    size[] = {{NUMBER_64, 1, 1}, {BYTES, 2, 2}, {END}},
    dimension[] = {{MERGED, 0, 0, size}, {END}},
    shape[] = {{EACH_MESSAGE, 0, 1, dimension}, {END}},
    tensor_type[] = {{NUMBER_32, 0, 1}, {MESSAGE, 1, 2, shape}, {END}},
    sequence_type[] = {{MESSAGE, 0, 1, type}, {END}},
    map_type[] = {{NUMBER_32, 0, 1}, {MESSAGE, 1, 2, type}, {END}},
    type[] = {{MESSAGE, 2, 1, tensor_type, 1}, {MESSAGE, 2, 4, sequence_type, 2},
              {MESSAGE, 2, 5, map_type, 3}, {END}},
    port[] = {{BYTES, 0, 1}, {MESSAGE, 2, 2, type}, {END}},
    tensor[] = {{BYTES, 0, 8}, {EACH_NUMBER, 2, 1}, {NUMBER_32, 3, 2}, {BYTES, 4, 9},
                {EACH_BYTES, 5, 6}, {END}},
    sparse_tensor[] = {{MESSAGE, 0, 1, tensor}, {MESSAGE, 1, 2, tensor}, {EACH_NUMBER, 2, 3}, {END}},
    attribute[] = {{BYTES, 0, 1}, {NUMBER_32, 2, 20}, {FLOAT, 3, 2}, {NUMBER_64, 4, 3},
                   {BYTES, 5, 4}, {MESSAGE, 6, 5, tensor}, {MESSAGE, 7, 6, graph}, {FLOATS, 8, 7},
                   {EACH_NUMBER, 9, 8}, {EACH_BYTES, 10, 9}, {EACH_MESSAGE, 11, 10, tensor},
                   {EACH_MESSAGE, 12, 11, graph}, {END}},
    node[] = {{BYTES, 0, 3}, {BYTES, 2, 7}, {BYTES, 5, 4}, {EACH_BYTES, 8, 1}, {EACH_BYTES, 9, 2},
              {EACH_MESSAGE, 10, 5, attribute}, {END}},
    graph[] = {{EACH_MESSAGE, 0, 5, tensor}, {EACH_MESSAGE, 2, 1, node}, {EACH_PORT, 5, 11},
               {EACH_PORT, 6, 12}, {EACH_MESSAGE, 7, 15, sparse_tensor}, {END}},
    operator_set[] = {{BYTES, 0, 1}, {NUMBER_64, 1, 2}, {END}},
    property[] = {{BYTES, 0, 1}, {BYTES, 1, 2}, {END}},
    model[] = {{NUMBER_64, 0, 1}, {EACH_MESSAGE, 1, 8, operator_set}, {BYTES, 2, 2}, {BYTES, 4, 4},
               {NUMBER_64, 5, 5}, {BYTES, 6, 6}, {MESSAGE, 7, 7, graph},
               {EACH_MESSAGE, 9, 14, property}, {END}},
    root[] = {{MERGED, 1, 0, model}, {END}};
/* clang-format on */

/* It goes over the file twice: to count the bytes, and then to write them. */
struct translation {
    const char *file;
    size_t file_size;
    char *out;
    size_t written;
    int64_t effort_left;
    int depth;
    bool is_damaged; /* reads then give zeros, and loops end */
};

static bool holds(struct translation *own, size_t place, size_t bytes)
{
    own->effort_left -= (int64_t)bytes;
    own->is_damaged |=
        place > own->file_size || bytes > own->file_size - place || own->effort_left < 0;
    return !own->is_damaged;
}

static uint64_t number_at(struct translation *own, size_t place, size_t bytes)
{
    uint64_t number = 0;

    if (holds(own, place, bytes))
        memcpy(&number, own->file + place, bytes);
    return number;
}

static size_t follow(struct translation *own, size_t place)
{
    return place + number_at(own, place, 4);
}

/* 0 if the table leaves it out. */
static size_t place_of(struct translation *own, size_t table, unsigned index)
{
    const size_t layout = table - (size_t)(int32_t)number_at(own, table, 4), entry = 4 + 2 * index;
    const size_t offset = entry < number_at(own, layout, 2) ? number_at(own, layout + entry, 2) : 0;

    return offset ? table + offset : 0;
}

/* The string or vector that `place` points at. */
static frl_string bytes_at(struct translation *own, size_t place, size_t item_size)
{
    const size_t start = follow(own, place), length = number_at(own, start, 4) * item_size;

    return holds(own, start + 4, length) ? (frl_string){own->file + start + 4, length}
                                         : (frl_string){"", 0};
}

static void put(struct translation *own, const void *data, size_t bytes)
{
    if (own->out)
        memcpy(own->out + own->written, data, bytes);
    own->written += bytes;
}

static void put_number(struct translation *own, uint64_t number, int least_bytes)
{
    do {
        const bool goes_on = --least_bytes > 0 || number > 0x7F;

        put(own, &(uint8_t){(uint8_t)((number & 0x7F) | (goes_on ? 0x80 : 0))}, 1);
        number >>= 7;
    } while (number > 0 || least_bytes > 0);
}

static void put_key(struct translation *own, unsigned number, unsigned wire)
{
    put_number(own, number << 3 | wire, 1);
}

static void put_bytes(struct translation *own, unsigned number, frl_string bytes)
{
    put_key(own, number, WIRE_LENGTH);
    put_number(own, bytes.length, 1);
    put(own, bytes.data, bytes.length);
}

static frl_status put_fields(struct translation *own, size_t table, const struct field *fields);

/* Its length has a fixed width, so that it can be filled in afterwards. */
static frl_status put_message(struct translation *own, unsigned number, size_t table,
                              const struct field *fields)
{
    put_key(own, number, WIRE_LENGTH);
    const size_t start = own->written += LENGTH_BYTES;

    FRL_TRY(put_fields(own, table, fields));
    const size_t end = own->written;

    own->written = start - LENGTH_BYTES;
    put_number(own, end - start, LENGTH_BYTES);
    own->written = end;
    return FRL_OK;
}

static frl_status put_item(struct translation *own, const struct field *field, size_t place)
{
    switch (field->form) {
    case NUMBER_32:
    case NUMBER_64:
    case EACH_NUMBER:
        put_key(own, field->number, WIRE_NUMBER);
        put_number(own, number_at(own, place, field->form == NUMBER_32 ? 4 : 8), 1);
        return FRL_OK;
    case FLOAT:
        put_key(own, field->number, WIRE_FLOAT);
        put(own, &(uint64_t){number_at(own, place, sizeof(float))}, sizeof(float));
        return FRL_OK;
    case BYTES:
    case EACH_BYTES:
    case FLOATS:
        put_bytes(own, field->number, bytes_at(own, place, field->form == FLOATS ? 4 : 1));
        return FRL_OK;
    case MERGED:
        return put_fields(own, follow(own, place), field->fields);
    default:
        return put_message(own, field->number, follow(own, place), field->fields);
    }
}

/* Maps each of a graph's values' names to its table. */
static frl_status index_values(struct translation *own, size_t table, struct region *region,
                               struct map *out)
{
    const size_t place = place_of(own, table, GRAPH_VALUES), vector = follow(own, place);
    const size_t count = place ? number_at(own, vector, 4) : 0;

    for (size_t i = 0; i < count && !own->is_damaged; i++) {
        const size_t value = follow(own, vector + 4 + 4 * i);
        const frl_string name = bytes_at(own, place_of(own, value, VALUE_NAME), 1);

        FRL_TRY(map_put(region, out, name.data, name.length, pointer_of(value)));
    }
    return FRL_OK;
}

static frl_status put_vector(struct translation *own, size_t table, const struct field *field,
                             size_t vector)
{
    REGION_SCOPE(region);
    struct map values = {0};
    const size_t count = number_at(own, vector, 4), step = field->form == EACH_NUMBER ? 8 : 4;

    if (field->form == EACH_PORT)
        FRL_TRY(index_values(own, table, &region, &values));
    for (size_t i = 0, place = vector + 4; i < count && !own->is_damaged; i++, place += step) {
        if (field->form != EACH_PORT) {
            FRL_TRY(put_item(own, field, place));
            continue;
        }
        const frl_string name = bytes_at(own, place, 1);
        const size_t value = id_of(map_get(&values, name.data, name.length));

        own->is_damaged |= value == 0;
        FRL_TRY(put_message(own, field->number, value, port));
    }
    return FRL_OK;
}

static frl_status put_fields(struct translation *own, size_t table, const struct field *fields)
{
    own->is_damaged |= ++own->depth > MOST_DEPTH;
    for (const struct field *field = fields; field->form != END && !own->is_damaged; field++) {
        const size_t place = place_of(own, table, field->index);

        if (place == 0 ||
            (field->choice &&
             field->choice != number_at(own, place_of(own, table, field->index - 1), 1)))
            continue;
        FRL_TRY(field->form >= EACH_NUMBER ? put_vector(own, table, field, follow(own, place))
                                           : put_item(own, field, place));
    }
    own->depth--;
    FRL_CHECK(!own->is_damaged, FRL_BAD_MODEL, "the .ort model is damaged or cut short");
    return FRL_OK;
}

static frl_status translate(const frl_model_parts *source, char *out, size_t *out_size)
{
    struct translation own = {source->graph, source->graph_size, out,
                              .effort_left = MOST_GROWTH * (int64_t)source->graph_size};

    FRL_TRY(put_fields(&own, follow(&own, 0), root));
    *out_size = own.written;
    return FRL_OK;
}

static bool is_flat(const char *start, size_t bytes)
{
    return bytes >= 8 && memcmp(start + 4, "ORTM", 4) == 0;
}

static void close_file(const int *file)
{
    if (*file >= 0)
        close(*file);
}

/* Any other file, and one that cannot be opened, is left to the core. */
static frl_status read_if_flat(frl_model_parts *source, char **out)
{
    struct stat facts;
    char start[8];

    if (stat(source->graph_path, &facts) != 0 || !S_ISREG(facts.st_mode))
        return FRL_OK;
    __attribute__((cleanup(close_file))) const int file =
        open(source->graph_path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

    if (pread(file, start, sizeof start, 0) != sizeof start || !is_flat(start, sizeof start))
        return FRL_OK;
    FRL_TRY(MEMORY_NEW(*out, facts.st_size));
    for (ssize_t done = 0, got = 0; done < facts.st_size; done += got) {
        got = pread(file, *out + done, (size_t)(facts.st_size - done), done);
        FRL_CHECK(got > 0, FRL_IO_ERROR, "%s could not be read to its end", source->graph_path);
    }
    *source = (frl_model_parts){sizeof *source, .graph = *out, .graph_size = (size_t)facts.st_size};
    return FRL_OK;
}

frl_status ort_translate_if_flat(frl_model_parts *source, char **out)
{
    FRL_BUFFER(char) *file = NULL;
    frl_model_parts flat = *source;
    size_t bytes = 0;

    if (flat.graph_path)
        FRL_TRY(read_if_flat(&flat, &file));
    if (flat.graph_path || !is_flat(flat.graph, flat.graph_size))
        return FRL_OK;
    FRL_TRY(translate(&flat, NULL, &bytes));
    FRL_TRY(MEMORY_NEW(*out, bytes));
    FRL_TRY(translate(&flat, *out, &bytes));
    *source = (frl_model_parts){sizeof *source, .graph = *out, .graph_size = bytes};
    return FRL_OK;
}
