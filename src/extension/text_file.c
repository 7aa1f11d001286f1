/* Text files, and their lines. */
#include "extension/text_file.h"

#include <errno.h>
#include <iconv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_BYTES = 64 << 20
};

/* A byte-order mark tells UTF-16; all else is UTF-8. Returns false at the first bad byte. */
static bool decode(char *bytes, size_t size, char *text, size_t capacity)
{
    const bool is_wide =
        size >= 2 && (memcmp(bytes, "\xFF\xFE", 2) == 0 || memcmp(bytes, "\xFE\xFF", 2) == 0);
    const size_t mark = size >= 3 && memcmp(bytes, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    iconv_t converter = iconv_open("UTF-8", is_wide ? "UTF-16" : "UTF-8");
    char *end = text;

    bytes += mark;
    size -= mark;
    if (converter == (iconv_t)-1)
        return false;
    iconv(converter, &bytes, &size, &end, &capacity);
    iconv_close(converter);
    return size == 0 && end == text + strlen(text);
}

static frl_status take_text(const char *path, char *bytes, size_t size, struct region *region,
                            char **out)
{
    int line = 1;

    FRL_TRY(REGION_NEW(region, *out, 2 * size + 1));
    if (decode(bytes, size, *out, 2 * size))
        return FRL_OK;
    for (const char *at = *out; *at; at++)
        line += *at == '\n';
    return FRL_FAIL(FRL_INVALID_ARGUMENT, "%s is not UTF-8, at line %d. Save it as UTF-8", path,
                    line);
}

frl_status text_file_read(const char *path, struct region *region, char **out)
{
    FILE *file = fopen(path, "rbe");
    char *bytes = file ? malloc(MOST_BYTES) : NULL; /* only the pages that are filled exist */
    const size_t size = bytes ? fread(bytes, 1, MOST_BYTES, file) : 0;
    const int code = !bytes || ferror(file) ? errno : size == MOST_BYTES ? EFBIG : 0;

    if (file)
        fclose(file);
    const frl_status status = code || !bytes ? error_from_errno(code, "cannot read %s", path)
                                             : take_text(path, bytes, size, region, out);

    free(bytes);
    return status;
}

frl_status text_file_read_lines(const char *path, struct region *region, struct lines *out)
{
    char *text = "";
    size_t most = 1;

    FRL_TRY(text_file_read(path, region, &text));
    for (const char *at = text; *at; at++)
        most += *at == '\n' || *at == '\r';
    out->count = 0;
    FRL_TRY(REGION_NEW(region, out->items, most));
    for (char *line = text, *next = NULL; *line; line = next) {
        char *end = line + strcspn(line, "\r\n");

        next = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
        *end = '\0';
        out->items[out->count++] = text_trim(line);
    }
    return FRL_OK;
}

char *text_trim(char *text)
{
    static const char no_break_space[] = "\u00A0";
    char *end = text + strlen(text);

    while (text < end && (strchr(" \t\r\n", *text) || strncmp(text, no_break_space, 2) == 0))
        text += *text == *no_break_space ? 2 : 1;
    while (text < end && (strchr(" \t\r\n", end[-1]) ||
                          (end - text >= 2 && strncmp(end - 2, no_break_space, 2) == 0)))
        end -= end[-1] == no_break_space[1] ? 2 : 1;
    *end = '\0';
    return text;
}
