/* An operator's attributes, as one run of bytes that can be hashed and compared. */
#ifndef FRL_COMPAT_ACL_OPERATORS_SETTINGS_H
#define FRL_COMPAT_ACL_OPERATORS_SETTINGS_H

#include "compat/acl/base/errors.h"

enum {
    SETTING_NAME_CAPACITY = 32,
    SETTINGS_WORDS = 512
};

enum setting_kind {
    SETTING_INTS,
    SETTING_REALS,
    SETTING_TEXT,
    SETTING_OTHER /* that no operator reads; it has no words */
};

/* A scalar is a list of one. Text is padded with zeros, and a real is a double's bits. */
struct setting {
    char name[SETTING_NAME_CAPACITY];
    int64_t kind, count;
    int64_t words[];
};

/* Settings end to end. Only `length` need be cleared. */
struct settings {
    size_t length;
    int64_t words[SETTINGS_WORDS];
};

/* `names` are alternatives, with spaces between. NULL if there is none. */
const struct setting *settings_find(const struct settings *settings, const char *names);

aclError settings_put_ints(struct settings *settings, const char *name, const int64_t *values,
                           size_t count);
aclError settings_put_real(struct settings *settings, const char *name, double value);

/* NULL has none. */
aclError settings_from_attributes(const aclopAttr *attributes, struct settings *out);

void settings_copy(const struct settings *source, struct settings *out);

#endif
