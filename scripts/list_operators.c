/* Prints docs/operators.md from the operator table. `make format` runs it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "formats/paddle/translation/arguments.h"
#include "formats/paddle/translation/table.h"
#include "ops/fused/fused.h"
#include "ops/table.h"

struct listing {
    const struct op *ops[1024];
    size_t count;
};

static const char *domain_of(const struct op *op)
{
    return op->domain ? op->domain : "ai.onnx";
}

static void collect(const struct op *op, void *context)
{
    struct listing *listing = context;

    if (listing->count == COUNT_OF(listing->ops))
        abort();
    if (strcmp(domain_of(op), FUSED_DOMAIN) != 0)
        listing->ops[listing->count++] = op;
}

static int compare(const void *left, const void *right)
{
    const struct op *a = *(const struct op *const *)left, *b = *(const struct op *const *)right;
    int domains = strcmp(domain_of(a), domain_of(b)), names = strcmp(a->name, b->name);

    return domains ? domains : names ? names : a->since - b->since;
}

static void print_types(uint64_t dtypes)
{
    static const struct {
        uint64_t set;
        const char *name;
    } groups[] = {{DTYPES_ANY, "any"}, {DTYPES_FLOAT, "floats"}, {DTYPES_INTEGER, "integers"}};
    const char *separator = "";

    if (!dtypes)
        fputs("as specified", stdout);
    for (size_t i = 0; i < COUNT_OF(groups) + DTYPE_COUNT; i++) {
        bool group = i < COUNT_OF(groups);
        uint64_t set = group ? groups[i].set : DTYPE_BIT(i - COUNT_OF(groups));

        if ((dtypes & set) != set)
            continue;
        printf("%s%s", separator,
               group ? groups[i].name : frl_dtype_name((frl_dtype)(i - COUNT_OF(groups))));
        separator = ", ";
        dtypes &= ~set;
    }
}

static void print_names(const char *names)
{
    fputs("|", stdout);
    for (frl_string word; (word = next_word(&names)).length;)
        printf(" `%.*s`%s", (int)word.length, word.data, *names ? "," : "");
    fputs(" ", stdout);
}

static void print_paddle(void)
{
    fputs("\n## Paddle\n\nEach becomes operators of the standard as the model loads. Constants, "
          "inputs and outputs are read\n"
          "too, and an operator in place is taken as its plain form.\n\n| In `.pdmodel` | In "
          "`.json` |\n|---|---|\n",
          stdout);
    for (size_t i = 0; translation_at(i); i++) {
        print_names(translation_at(i)->protobuf_names);
        print_names(translation_at(i)->json_names);
        fputs("|\n", stdout);
    }
}

int main(void)
{
    static struct listing listing;

    op_table_visit(collect, &listing);
    qsort(listing.ops, listing.count, sizeof(const struct op *), compare);
    printf("# Operators\n\n`make format` generates this page from the operator table. It covers "
           "opsets %d "
           "to %d.\n[Limits](limits.md) lists what is refused, and where answers differ from other "
           "runtimes'.\n\"Floats\" are float16, bfloat16, float32 and float64; \"integers\" have 8 "
           "to 64 "
           "bits.\n",
           OLDEST_OPSET, NEWEST_OPSET);
    for (size_t i = 0; i < listing.count; i++) {
        const struct op *op = listing.ops[i], *previous = i ? listing.ops[i - 1] : NULL;
        bool new_domain = !previous || strcmp(domain_of(op), domain_of(previous)) != 0;

        if (new_domain)
            printf("\n## %s\n\n| Operator | Types of the first input |\n|---|---|\n",
                   domain_of(op));
        printf("| %s", op->name);
        if (!new_domain && strcmp(op->name, previous->name) == 0)
            printf(", from opset %d", op->since);
        fputs(" | ", stdout);
        print_types(op->dtypes);
        fputs(" |\n", stdout);
    }
    print_paddle();
    return fflush(stdout) != 0;
}
