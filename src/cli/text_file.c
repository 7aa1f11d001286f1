/* Reading a small text file, as editors on any system save it. */
#include <errno.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"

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

int read_text_file(const char *path, char **out)
{
    FILE *file = fopen(path, "rbe");
    FREED char *bytes = file ? malloc(MOST_BYTES) : NULL;
    const size_t size = bytes ? fread(bytes, 1, MOST_BYTES, file) : 0;
    const int code = !bytes || ferror(file) ? errno : size == MOST_BYTES ? EFBIG : 0;
    int line = 1;

    if (file)
        fclose(file);
    *out = code ? NULL : calloc(2 * size + 1, 1);
    if (!*out)
        return fail("cannot read %s: %s", path, strerror(code ? code : ENOMEM));
    if (decode(bytes, size, *out, 2 * size))
        return 0;
    for (const char *at = *out; *at; at++)
        line += *at == '\n';
    return fail("%s is not UTF-8, at line %d. Save it as UTF-8", path, line);
}

char *trim(char *text)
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
