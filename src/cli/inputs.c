/* A model's inputs, from files or made up. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/arrays.h"
#include "cli/pictures.h"

enum {
    MOST_DIMS = 16
};

struct given_shape {
    size_t rank;
    int64_t dims[MOST_DIMS];
};

/* Both a name and a file may hold '=', so the model's names decide where the one ends. */
int split_input_argument(const struct session *session, const char *argument, size_t *index,
                         const char **file)
{
    const char *equals = strchr(argument, '=');
    char name[256];

    *file = argument;
    *index = 0;
    for (size_t i = 0; i < session->info.input_count; i++) {
        const char *own = session_input(session, i).name;
        size_t length = strlen(own);

        if (strncmp(argument, own, length) == 0 && argument[length] == '=' &&
            argument + length >= *file) {
            *file = argument + length + 1;
            *index = i;
        }
    }
    if (*file != argument ||
        (session->info.input_count == 1 && (!equals || access(argument, F_OK) == 0)))
        return 0;
    if (!equals)
        return misuse("the model has %zu inputs, so write NAME=%s", session->info.input_count,
                      argument);
    snprintf(name, sizeof name, "%.*s", (int)(equals - argument), argument);
    frl_model_find_input(session->model, name, index);
    return fail("%s", frl_last_error());
}

static int parse_shape(const char *text, struct given_shape *shape)
{
    *shape = (struct given_shape){0};
    for (const char *next = text; *next;) {
        char *end = NULL;
        int64_t dim = strtoll(next, &end, 10);

        if (end == next || dim < 0 || shape->rank == MOST_DIMS ||
            (*end && (!strchr("xX,*", *end) || !end[1])))
            return misuse("\"%s\" is not a shape. Write it as 1x3x224x224", text);
        shape->dims[shape->rank++] = dim;
        next = *end ? end + 1 : end;
    }
    return 0;
}

/* Floats are spread over -1 .. 1. Integers are 1, which suits a mask and a token alike. */
static int invent_input(struct session *session, size_t index, const struct given_shape *shape)
{
    frl_dtype dtype = session_input(session, index).dtype;
    bool real = dtype_in(dtype, DTYPES_ANY_FLOAT);
    frl_tensor_info info = FRL_SIZED(frl_tensor_info);
    frl_tensor numbers = {0};
    uint32_t state = 1;

    TRY_FRL(frl_tensor_create((frl_device){0}, FRL_FLOAT32, shape->dims, shape->rank, &numbers));
    frl_tensor_get_info(numbers, &info);
    for (size_t i = 0; i < info.count; i++) {
        state = state * 1664525 + 1013904223;
        ((float *)info.data)[i] = real ? (float)state * 0x1p-31F - 1 : 1;
    }
    frl_status status = frl_tensor_convert(numbers, dtype, &session->inputs[index]);
    frl_tensor_release(numbers);
    return status == FRL_OK ? 0
                            : fail("give the input \"%s\" with -i: %s",
                                   session_input(session, index).name, frl_last_error());
}

/* The size of a named dimension in the inputs that exist already; -1 if none has it. */
static int64_t size_of_name(const struct session *session, const char *name)
{
    for (size_t i = 0; *name && i < session->info.input_count; i++) {
        frl_value_info declared = session_input(session, i);
        frl_tensor_info actual = FRL_SIZED(frl_tensor_info);

        if (frl_tensor_get_info(session->inputs[i], &actual) != FRL_OK ||
            (int64_t)actual.rank != declared.rank)
            continue;
        for (size_t axis = 0; axis < actual.rank; axis++) {
            if (strcmp(declared.dim_names[axis], name) == 0)
                return actual.shape[axis];
        }
    }
    return -1;
}

static int invent_declared(struct session *session, size_t index)
{
    frl_value_info declared = session_input(session, index);
    struct given_shape shape = {0};

    for (; (int64_t)shape.rank < declared.rank; shape.rank++) {
        int64_t *dim = &shape.dims[shape.rank];

        *dim = declared.shape[shape.rank] >= 0
                   ? declared.shape[shape.rank]
                   : size_of_name(session, declared.dim_names[shape.rank]);
        if (*dim < 0 && shape.rank > 0)
            break;
        *dim = *dim < 0 ? 1 : *dim;
    }
    if ((int64_t)shape.rank != declared.rank)
        return fail("the input \"%s\" has a size that varies. Give it, as in --shape %s=1x128",
                    declared.name, declared.name);
    return invent_input(session, index, &shape);
}

static int claim_input(const struct session *session, const char *argument, size_t *index,
                       const char **rest)
{
    TRY(split_input_argument(session, argument, index, rest));
    if (session->inputs[*index].id != 0)
        return misuse("the input \"%s\" is given twice", session_input(session, *index).name);
    return 0;
}

/* Where an archive's array goes: by its name, or else by its place; SIZE_MAX if nowhere. */
static size_t input_for(const struct session *session, const char *name)
{
    size_t index = unnamed_place(name);

    frl_model_find_input(session->model, name, &index);
    return index < session->info.input_count ? index : SIZE_MAX;
}

/* For one input, or with SIZE_MAX for all that it has. A lone array needs no name. */
static int load_npz(struct session *session, const char *path, size_t only)
{
    __attribute__((cleanup(arrays_close))) struct arrays arrays = {0};
    char names[512] = "";
    size_t taken = 0;

    TRY(arrays_read_npz(&arrays, path));
    const size_t lone = only != SIZE_MAX ? only : session->info.input_count == 1 ? 0 : SIZE_MAX;

    for (size_t i = 0; i < arrays.list.count; i++) {
        struct named_array *array = &arrays.list.items[i];
        const size_t index =
            arrays.list.count == 1 && lone != SIZE_MAX ? lone : input_for(session, array->name);

        text_append(names, sizeof names, "%s\"%s\"", i ? ", " : "", array->name);
        if (index == SIZE_MAX || (only != SIZE_MAX && index != only))
            continue;
        if (session->inputs[index].id != 0)
            return misuse("the input \"%s\" is given twice", session_input(session, index).name);
        session->inputs[index] = array->tensor;
        array->tensor.id = 0;
        taken++;
    }
    if (taken > 0 || session->info.input_count == 0)
        return 0;
    return fail("%s has no array for the input \"%s\". It has %s", path,
                session_input(session, only == SIZE_MAX ? 0 : only).name, names);
}

static int load_input(struct session *session, const struct arguments *arguments, size_t index,
                      const char *path)
{
    const frl_value_info input = session_input(session, index);
    const char *suffix = strrchr(path, '.');
    frl_image_format format;

    /* A file's name that is mistyped must not be taken for a string. */
    if (access(path, F_OK) != 0 &&
        (input.dtype == FRL_STRING ? !suffix || strncmp(suffix, ".np", strlen(".np")) != 0
                                   : looks_like_numbers(path)))
        return array_from_words(&input, path, &session->inputs[index]);
    if (is_npz_file(path))
        return load_npz(session, path, index);
    if (!is_picture_file(arguments, path)) {
        TRY_FRL(frl_tensor_load_npy(path, &session->inputs[index]));
        return 0;
    }
    TRY(choose_image_format(session, arguments, index, &format));
    TRY_FRL(video.frl_image_load(path, &format, &session->inputs[index]));
    return 0;
}

int session_fill_inputs(struct session *session, const struct arguments *arguments, bool invent)
{
    struct given_shape shape;
    const char *rest = NULL;
    size_t index = 0;

    for (size_t i = 0; i < arguments->inputs.count; i++) {
        const char *argument = arguments->inputs.items[i];

        if (is_npz_file(argument) || (has_suffix(argument, "npz") && !strchr(argument, '='))) {
            TRY(load_npz(session, argument, SIZE_MAX));
            continue;
        }
        TRY(claim_input(session, argument, &index, &rest));
        TRY(load_input(session, arguments, index, rest));
    }
    for (size_t i = 0; i < arguments->shapes.count; i++) {
        TRY(claim_input(session, arguments->shapes.items[i], &index, &rest));
        TRY(parse_shape(rest, &shape));
        TRY(invent_input(session, index, &shape));
    }
    for (size_t i = 0; i < session->info.input_count; i++) {
        frl_value_info declared = session_input(session, i);

        if (session->inputs[i].id != 0)
            continue;
        if (declared.optional)
            TRY_FRL(frl_tensor_create_absent(&session->inputs[i]));
        else if (invent)
            TRY(invent_declared(session, i));
        else
            return fail("the input \"%s\" is missing. Give it with -i %s=FILE.npy", declared.name,
                        declared.name);
    }
    return 0;
}
