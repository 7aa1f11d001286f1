/* Splitting a text into words. */
#include "compat/acl/compiler/words.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

frl_status text_read(struct region *region, const char *path, char **out, size_t *length)
{
    FRL_TRY(REGION_NEW(region, *out, LONGEST_TEXT + 2));
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    const ssize_t count = file < 0 ? -1 : pread(file, *out, LONGEST_TEXT + 1, 0);
    const int cause = errno;

    if (file >= 0)
        close(file);
    *length = (size_t)count;
    return count < 0 ? error_from_errno(cause, "cannot read %s", path) : FRL_OK;
}

frl_status words_start(struct region *region, const char *name, const char *text, size_t length,
                       const char *separators, struct words *out)
{
    FRL_CHECK(length <= LONGEST_TEXT && strlen(text) == length, FRL_BAD_MODEL,
              "%s is not UTF-8 text of at most %d KiB", name, LONGEST_TEXT >> 10);
    *out = (struct words){name, text + strspn(text, "\xEF\xBB\xBF"), separators, 1};
    return REGION_NEW(region, out->spare, length + 1);
}

static bool is_space(const struct words *words, const char *at)
{
    return *at && (strchr(" \t\r\n", *at) || strchr(words->separators, *at) ||
                   (*at == '\\' && strchr("\r\n", at[1 + strspn(at + 1, " \t")])));
}

frl_status words_next(struct words *words, const char **out)
{
    const char *at = words->next;
    char quote = 0;

    while (is_space(words, at) || *at == '#') {
        words->line += *at == '\n';
        at += *at == '#' ? strcspn(at, "\r\n") : 1;
    }
    char *word = words->spare, *end = word;

    words->next = at;
    for (; *at && (quote || !(is_space(words, at) || *at == '#')); at++) {
        if (*at == quote || (!quote && strchr("\"'", *at)))
            quote = (char)(quote ? 0 : *at);
        else if (*at == '\\' && strchr("\r\n", at[1]) && at[1])
            at += strspn(at + 1, "\r") + (at[1 + strspn(at + 1, "\r")] == '\n');
        else
            *end++ = *at;
    }
    WORDS_CHECK(words, !quote, "a quote is not closed");
    *out = at == words->next ? NULL : word;
    words->next = at;
    words->spare = end + (*out != NULL);
    return FRL_OK;
}
