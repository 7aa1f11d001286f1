/* Summing up a tensor in a few numbers. */
#include <math.h>

#include "cli/outputs.h"

enum {
    SHOWN_ELEMENTS = 8
};

static void print_number(const char *before, double number, bool json)
{
    fputs(before, stdout);
    if (json)
        write_json_number(stdout, number);
    else
        printf(number == trunc(number) ? "%.15g" : "%.6g", number);
}

static void print_numbers(const double *numbers, size_t count, bool json)
{
    double least = numbers[0];
    double most = numbers[0];
    double sum = 0;

    for (size_t i = 0; i < count; i++) {
        least = fmin(least, numbers[i]);
        most = fmax(most, numbers[i]);
        sum += numbers[i];
    }
    print_number(json ? ",\"min\":" : "  min ", least, json);
    print_number(json ? ",\"max\":" : "  max ", most, json);
    print_number(json ? ",\"mean\":" : "  mean ", sum / (double)count, json);
    fputs(json ? ",\"first\":[" : "\n  [", stdout);
    for (size_t i = 0; i < count && i < SHOWN_ELEMENTS; i++)
        print_number(i ? ", " : "", numbers[i], json);
}

static void print_strings(const frl_string *strings, size_t count, bool json)
{
    fputs(json ? ",\"first\":[" : "\n  [", stdout);
    for (size_t i = 0; i < count && i < SHOWN_ELEMENTS; i++) {
        fputs(i ? ", " : "", stdout);
        write_json_text(stdout, strings[i].data, strings[i].length);
    }
}

static int print_elements(frl_tensor tensor, const frl_tensor_info *info, bool json)
{
    frl_tensor wide = {0};
    void *numbers = NULL;

    if (info->count == 0 || info->dtype == FRL_COMPLEX64 || info->dtype == FRL_COMPLEX128)
        return 0;
    if (info->kind == FRL_KIND_STRING) {
        print_strings(info->data, info->count, json);
    } else {
        TRY_FRL(frl_tensor_convert(tensor, FRL_FLOAT64, &wide));
        if (frl_tensor_data(wide, &numbers) == FRL_OK)
            print_numbers(numbers, info->count, json);
        frl_tensor_release(wide);
    }
    fputs(!json && info->count > SHOWN_ELEMENTS ? ", ...]" : "]", stdout);
    return 0;
}

int write_json_map(FILE *stream, frl_tensor maps, size_t index)
{
    frl_tensor_info info = FRL_SIZED(frl_tensor_info);
    frl_map map;

    TRY_FRL(frl_tensor_get_info(maps, &info));
    TRY_FRL(frl_tensor_get_map(maps, index, &map));
    /* No other comes from inputs that are tensors. */
    if (info.dtype != FRL_FLOAT32)
        return fail("a map to %s cannot be written", frl_dtype_name(info.dtype));
    fputc('{', stream);
    for (size_t i = 0; i < map.count; i++) {
        const frl_string *texts = map.keys;

        fputs(i ? "," : "", stream);
        if (info.key_dtype == FRL_STRING)
            write_json_text(stream, texts[i].data, texts[i].length);
        else
            fprintf(stream, "\"%" PRId64 "\"", ((const int64_t *)map.keys)[i]);
        fputc(':', stream);
        write_json_number(stream, ((const float *)map.values)[i]);
    }
    fputc('}', stream);
    return 0;
}

static int print_maps(frl_tensor maps, const frl_tensor_info *info, bool json)
{
    const size_t count = info->kind == FRL_KIND_MAP ? 1 : info->count;

    printf(json ? ",\"key_dtype\":\"%s\",\"dtype\":\"%s\",\"item_count\":%zu,\"first\":["
                : ": maps from %s to %s, %zu of them\n  [",
           frl_dtype_name(info->key_dtype), frl_dtype_name(info->dtype), count);
    for (size_t i = 0; i < count && i < SHOWN_ELEMENTS; i++) {
        fputs(i ? ", " : "", stdout);
        TRY(write_json_map(stdout, maps, i));
    }
    fputs(!json && count > SHOWN_ELEMENTS ? ", ...]" : "]", stdout);
    return 0;
}

int print_summary(const char *name, frl_tensor tensor, bool json)
{
    frl_tensor_info info = FRL_SIZED(frl_tensor_info);

    TRY_FRL(frl_tensor_get_info(tensor, &info));
    if (json) {
        print_json_field("{\"name\":", name);
        print_json_field(",\"kind\":", frl_tensor_kind_name(info.kind));
    } else {
        print_name(name, 0);
    }
    if (info.kind == FRL_KIND_ABSENT) {
        fputs(json ? "" : ": absent", stdout);
    } else if (info.key_dtype) {
        TRY(print_maps(tensor, &info, json));
    } else if (info.kind == FRL_KIND_SEQUENCE) {
        printf(json ? ",\"dtype\":\"%s\",\"item_count\":%zu" : ": a sequence of %s, with %zu items",
               frl_dtype_name(info.dtype), info.count);
    } else {
        printf(json ? ",\"dtype\":\"%s\",\"shape\":" : ": %s ", frl_dtype_name(info.dtype));
        print_shape(info.shape, info.rank);
        TRY(print_elements(tensor, &info, json));
    }
    putchar(json ? '}' : '\n');
    return 0;
}
