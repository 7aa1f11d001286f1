/* A formula while it is written. After a failure the calls do nothing, and draft_finish reports it.
 */
#ifndef FRL_COMPAT_ACL_BASE_DRAFT_H
#define FRL_COMPAT_ACL_BASE_DRAFT_H

#include "extension/models.h"

/* All zeros but the region is an empty one. */
struct draft {
    struct region *region;
    LIST(char) text;
    LIST(struct formula_name) names;
    frl_status status;
};

/* One line, or several with semicolons between. */
void draft_add(struct draft *draft, const char *format, ...) FRL_PRINTF(2, 3);

/* These give the name, or the text, by which a line refers to the value. It lasts as long as the
 * region. A constant's elements are copied. */
const char *draft_number(struct draft *draft, double number);
const char *draft_constant(struct draft *draft, struct view constant);
const char *draft_list(struct draft *draft, const int64_t *values, size_t count);

/* Makes `name` stand for an optional input that is not there. */
void draft_leave_out(struct draft *draft, const char *name);

frl_status draft_finish(struct draft *draft, const char *name, size_t input_count,
                        size_t output_count, struct formula *out);

#endif
