/* A libFuzzer target: a pattern, a NUL, and a text in which every match is found. */
#include <stdlib.h>
#include <string.h>

#include "ops/text/regex.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static frl_status search(frl_string pattern, frl_string text)
{
    REGION_SCOPE(region);
    struct regex regex = {0};
    struct regex_matcher *matcher = NULL;
    frl_string match;

    FRL_TRY(regex_compile(pattern, &region, &regex));
    FRL_TRY(regex_start(&regex, &region, &matcher));
    for (size_t from = 0; from <= text.length && regex_search(matcher, text, from, &match);) {
        const size_t start = (size_t)(match.data - text.data);

        if (start < from || start + match.length > text.length)
            abort();
        from = start + (match.length ? match.length : 1);
    }
    return FRL_OK;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const size_t longest_text = 64;
    const char *start = (const char *)data;
    const size_t length = strnlen(start, size), rest = size - length - (length < size);

    if (search((frl_string){start, length},
               (frl_string){start + size - rest, rest < longest_text ? rest : longest_text}) ==
            FRL_INTERNAL ||
        memory_live_blocks() != 0)
        abort();
    return 0;
}
