/* An operator's slots and attributes, for its translation.
 *
 * Wherever a getter takes `names`, they are alternatives with spaces between. Each may be a slot or
 * an attribute, since the JSON form has as operands much that the older one has as attributes. */
#ifndef FRL_FORMATS_PADDLE_TRANSLATION_ARGUMENTS_H
#define FRL_FORMATS_PADDLE_TRANSLATION_ARGUMENTS_H

#include "formats/paddle/translation/translation.h"

struct real_list {
    const double *items;
    size_t count;
};

/* The first word of `*list`, which then moves on; of length 0 at the end. */
frl_string next_word(const char **list);
bool is_named(const char *name, frl_string word);
bool has_word(const char *list, const char *name);

/* NULL if there is none. */
const struct paddle_slot *slot_of(const struct translator *t, const char *names);
const struct paddle_attribute *attribute_of(const struct translator *t, const char *names,
                                            bool wants_text);

/* For a slot that the operator requires. */
struct paddle_type type_of(const struct translator *t, const char *name);
int rank_of(const struct translator *t, const char *name);

/* The standard operator of that type which an earlier translation made `value` with; or NULL. */
const struct node *maker_of(const struct value *value, const struct op *op);

/* False for a slot that is computed in the run. */
bool is_known(const struct translator *t, const char *names);

/* These must be known at load. A list that is not there is empty. */
struct int_list ints_of(struct translator *t, const char *names);
struct real_list reals_of(struct translator *t, const char *names);
int64_t int_of(struct translator *t, const char *names, int64_t otherwise);
double real_of(struct translator *t, const char *names, double otherwise);
bool text_is(const struct translator *t, const char *names, const char *text);

/* Text that must be among `choices`, of which the first is the default. A choice such as
 * "bilinear:linear" gives the word after its colon. */
const char *choice_of(struct translator *t, const char *names, const char *choices);

/* These may be computed in the run. Each defines `name`: as a list of int64, or as a scalar. The
 * first tells whether there is such a list. */
bool name_ints(struct translator *t, const char *name, const char *names);
void name_scalar(struct translator *t, const char *name, const char *names, double otherwise,
                 frl_dtype dtype);

void name_list(struct translator *t, const char *name, struct int_list list);
void name_reals(struct translator *t, const char *name, struct real_list list, frl_dtype dtype);
void name_real(struct translator *t, const char *name, double number, frl_dtype dtype);

/* The shape [-1,1,...], of at most MAX_RANK axes. */
struct int_list along_first_axis(size_t rank);

/* For an attribute of a line. At most MAX_RANK numbers, each cut to 32 bits. */
struct list_text {
    char text[13 * MAX_RANK + 2];
};

struct list_text list_text(struct int_list list);

frl_status check_result_type(const struct translator *t);

/* Makes `name` the result. Old versions had no scalars, and gave a list of one for `rank` 0. */
void give_result(struct translator *t, const char *name, int64_t rank);

#endif
