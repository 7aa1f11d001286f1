/* Arrays by name, from an .npz file; and a small one from the words of an argument. */
#include <dlfcn.h>
#include <errno.h>
#include <string.h>

#include "cli/arrays.h"
#include "cli/outputs.h"
#include "extension/part.h"
#include "npz/npz.h"

void arrays_close(struct arrays *arrays)
{
    for (size_t i = 0; i < arrays->list.count; i++)
        frl_tensor_release(arrays->list.items[i].tensor);
    region_free(&arrays->region);
}

frl_status arrays_add(void *context, const char *name, frl_tensor tensor)
{
    struct arrays *arrays = context;
    frl_status status = region_string(&arrays->region, name, strlen(name), &name);

    if (status == FRL_OK)
        status = LIST_PUSH(&arrays->region, arrays->list, (struct named_array){name, tensor});
    if (status != FRL_OK)
        frl_tensor_release(tensor);
    return status;
}

bool is_npz_file(const char *path)
{
    FILE *file = is_regular_file(path) ? fopen(path, "rbe") : NULL;
    char mark[2] = "";
    const bool is_zip = file && fread(mark, 1, sizeof mark, file) == sizeof mark &&
                        memcmp(mark, "PK", sizeof mark) == 0;

    if (file)
        fclose(file);
    return is_zip;
}

int arrays_read_npz(struct arrays *arrays, const char *path)
{
    void *library = part_open("libferrule_npz.so", "reader of .npz files", "libzip-dev");
    __typeof__(frl_private_read_npz) *read =
        library ? (__typeof__(read))dlsym(library, "frl_private_read_npz") : NULL;
    const size_t before = arrays->list.count;

    if (!read)
        return fail("%s", library ? dlerror() : frl_last_error());
    TRY_FRL(read(path, arrays_add, arrays));
    return arrays->list.count > before ? 0 : fail("%s holds no arrays", path);
}

size_t unnamed_place(const char *name)
{
    const char *digits = strncmp(name, "arr_", strlen("arr_")) == 0 ? name + strlen("arr_") : "";

    return *digits && !digits[strspn(digits, "0123456789")] ? strtoull(digits, NULL, 10) : SIZE_MAX;
}

static const char *skip_marks(const char *text)
{
    return text + strspn(text, "[], ");
}

/* Returns what follows it, or NULL if it is none. */
static const char *read_number(const char *text, bool is_real, void *out)
{
    static const char *const truths[] = {"false", "true"};
    char *end = NULL;

    for (int i = 0; i < 2 && !is_real; i++) {
        *(int64_t *)out = i;
        if (strncasecmp(text, truths[i], strlen(truths[i])) == 0)
            return text + strlen(truths[i]);
    }
    errno = 0;
    if (is_real)
        *(double *)out = strtod(text, &end);
    else
        *(int64_t *)out = strtoll(text, &end, 10);
    return end != text && (is_real || errno == 0) && strchr("], ", *end) ? end : NULL;
}

bool looks_like_numbers(const char *text)
{
    const char *first = skip_marks(text);

    return read_number(first, true, &(double){0}) || read_number(first, false, &(int64_t){0});
}

/* Room for what fit_shape writes, or NULL. */
static int64_t *new_shape(const frl_value_info *input)
{
    return calloc(input->rank > 0 ? (size_t)input->rank : 1, sizeof(int64_t));
}

/* Sizes that vary are 1, but for the last of them, which takes what is left. */
static int fit_shape(const frl_value_info *input, int64_t count, bool is_list, int64_t *shape,
                     size_t *rank)
{
    int64_t fixed = 1, *open = NULL;

    *rank = input->rank >= 0 ? (size_t)input->rank : is_list;
    for (size_t axis = 0; axis < *rank; axis++) {
        const bool varies = input->rank < 0 || input->shape[axis] < 0;

        shape[axis] = varies ? 1 : input->shape[axis];
        open = varies ? &shape[axis] : open;
        fixed = __builtin_mul_overflow(fixed, shape[axis], &fixed) ? INT64_MAX : fixed;
    }
    if (open && fixed > 0 && count % fixed == 0)
        *open = count / fixed;
    else if (count != fixed)
        return fail("the input \"%s\" takes %s%" PRId64 " elements, and %" PRId64 " were given",
                    input->name, open ? "a multiple of " : "", fixed, count);
    return 0;
}

/* Converting wraps an integer that is too large, which the way back shows. */
static int convert_exactly(frl_tensor wide, const frl_value_info *input, bool is_real,
                           frl_tensor *out)
{
    frl_comparison comparison = FRL_SIZED(frl_comparison);

    TRY_FRL(frl_tensor_convert(wide, input->dtype, out));
    TRY_FRL(frl_tensor_compare(*out, wide, 0, &comparison));
    return comparison.differs && !is_real
               ? fail("the input \"%s\" is %s, which cannot hold %.0f", input->name,
                      frl_dtype_name(input->dtype), comparison.worst_expected)
               : 0;
}

/* It borrows the text, which is an argument of the command. */
static int array_from_text(const frl_value_info *input, const char *text, frl_tensor *out)
{
    FREED int64_t *shape = new_shape(input);
    size_t rank = 0;

    if (!shape)
        return fail("out of memory");
    TRY(fit_shape(input, 1, false, shape, &rank));
    frl_string *string = malloc(sizeof *string);
    const frl_import_options options = {sizeof options, .release = free, .release_context = string};

    if (!string)
        return fail("out of memory");
    *string = (frl_string){text, strlen(text)};
    if (frl_tensor_import(FRL_STRING, shape, rank, string, &options, out) == FRL_OK)
        return 0;
    free(string);
    return fail("%s", frl_last_error());
}

int array_from_words(const frl_value_info *input, const char *text, frl_tensor *out)
{
    if (input->dtype == FRL_STRING)
        return array_from_text(input, text, out);
    const bool is_real = dtype_in(input->dtype, DTYPES_ANY_FLOAT);
    FREED int64_t *numbers = calloc(strlen(text) + 1, sizeof *numbers); /* or doubles */
    SCOPED_TENSOR wide = {0};
    FREED int64_t *shape = new_shape(input);
    int64_t count = 0;
    size_t rank = 0;

    if (!numbers || !shape)
        return fail("out of memory");
    for (const char *next = skip_marks(text); *next; next = skip_marks(next)) {
        next = read_number(next, is_real, &numbers[count++]);
        if (!next)
            return fail("the input \"%s\" is %s, and \"%s\" is neither such numbers nor a file",
                        input->name, frl_dtype_name(input->dtype), text);
    }
    TRY(fit_shape(input, count, strpbrk(text, "[,") != NULL, shape, &rank));
    TRY_FRL(frl_tensor_wrap(is_real ? FRL_FLOAT64 : FRL_INT64, shape, rank, numbers, &wide));
    return convert_exactly(wide, input, is_real, out);
}
