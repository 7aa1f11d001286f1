/* Settings, and aclopAttr, which holds some. */
#include "compat/acl/operators/settings.h"

#include <string.h>

enum {
    HEADER_WORDS = sizeof(struct setting) / sizeof(int64_t)
};

struct attributes {
    struct object object;
    struct settings settings; /* under the lock of the object's address */
};

static const struct handle_kind attributes_kind = {.name = "attribute set",
                                                   .tag = TAG_ACL_ATTRIBUTES};

static size_t words_of(const struct setting *setting)
{
    return HEADER_WORDS + (size_t)setting->count;
}

static const struct setting *find(const struct settings *settings, const char *name, size_t length)
{
    for (size_t at = 0; length < SETTING_NAME_CAPACITY && at < settings->length;) {
        const struct setting *each = (const struct setting *)&settings->words[at];

        if (memcmp(each->name, name, length) == 0 && !each->name[length])
            return each;
        at += words_of(each);
    }
    return NULL;
}

const struct setting *settings_find(const struct settings *settings, const char *names)
{
    const struct setting *found = NULL;

    for (const char *at = names; !found && *(at += strspn(at, " ")); at += strcspn(at, " "))
        found = find(settings, at, strcspn(at, " "));
    return found;
}

/* Gives `count` zeros to fill in. No operator reads a long name, so it is cut. */
static aclError put(struct settings *settings, const char *name, enum setting_kind kind,
                    size_t count, int64_t **out)
{
    const size_t length = strnlen(name, SETTING_NAME_CAPACITY - 1);
    struct setting *place = (struct setting *)find(settings, name, length);
    const size_t old = place ? words_of(place) : 0, room = SETTINGS_WORDS - settings->length + old;

    ACL_CHECK(count <= room && HEADER_WORDS + count <= room, ACL_ERROR_OP_ATTR_NOT_MATCH,
              "with \"%.100s\", the attributes take more than %zu KiB", name,
              sizeof settings->words >> 10);
    settings->length -= old;
    if (place)
        memmove(place, (int64_t *)place + old,
                (size_t)((char *)&settings->words[settings->length] - (char *)place));
    place = (struct setting *)&settings->words[settings->length];
    memset(place, 0, (HEADER_WORDS + count) * sizeof *settings->words);
    memcpy(place->name, name, length);
    place->kind = kind;
    place->count = (int64_t)count;
    settings->length += words_of(place);
    *out = place->words;
    return ACL_SUCCESS;
}

/* The element types of the public calls. */
enum source {
    FROM_BOOL,
    FROM_INT,
    FROM_TYPE,
    FROM_FLOAT,
    FROM_DOUBLE,
    FROM_TEXT,
    FROM_OTHER
};

static aclError put_from(struct settings *settings, const char *name, enum source source,
                         const void *values, size_t count)
{
    int64_t *words = NULL;

    if (source == FROM_OTHER)
        return put(settings, name, SETTING_OTHER, 0, &words);
    if (source == FROM_TEXT) {
        ACL_TRY(put(settings, name, SETTING_TEXT, strlen(values) / sizeof *words + 1, &words));
        memcpy(words, values, strlen(values) + 1);
        return ACL_SUCCESS;
    }
    ACL_TRY(
        put(settings, name, source >= FROM_FLOAT ? SETTING_REALS : SETTING_INTS, count, &words));
    for (size_t i = 0; i < count; i++) {
        if (source == FROM_BOOL)
            words[i] = ((const uint8_t *)values)[i] != 0;
        else if (source == FROM_TYPE)
            words[i] = ((const aclDataType *)values)[i];
        else if (source == FROM_FLOAT)
            memcpy(&words[i], &(double){((const float *)values)[i]}, sizeof *words);
        else
            memcpy(&words[i], (const int64_t *)values + i, sizeof *words);
    }
    return ACL_SUCCESS;
}

aclError settings_put_ints(struct settings *settings, const char *name, const int64_t *values,
                           size_t count)
{
    return put_from(settings, name, FROM_INT, values, count);
}

aclError settings_put_real(struct settings *settings, const char *name, double value)
{
    return put_from(settings, name, FROM_DOUBLE, &value, 1);
}

void settings_copy(const struct settings *source, struct settings *out)
{
    out->length = source->length;
    memcpy(out->words, source->words, source->length * sizeof *source->words);
}

aclError settings_from_attributes(const aclopAttr *attributes, struct settings *out)
{
    FRL_PINNED(attributes) *own = NULL;

    out->length = 0;
    if (!attributes)
        return ACL_SUCCESS;
    ACL_TRY(acl_pin(&attributes_kind, attributes, &own));
    LOCK_SCOPE(own);
    settings_copy(&own->settings, out);
    return ACL_SUCCESS;
}

aclopAttr *aclopCreateAttr(void)
{
    FRL_AUTO(attributes) *own = NULL;
    uint64_t id = 0;

    if (acl_from(MEMORY_NEW(own, 1)))
        return NULL;
    object_init(&own->object, object_free);
    acl_from(handle_create(&attributes_kind, own, &id));
    return pointer_of(id);
}

void aclopDestroyAttr(const aclopAttr *attr)
{
    acl_from(handle_release(&attributes_kind, id_of(attr)));
}

static aclError set(aclopAttr *attr, const char *name, enum source source, const void *values,
                    int count)
{
    FRL_PINNED(attributes) *own = NULL;

    ACL_CHECK(name, ACL_ERROR_INVALID_PARAM, "an attribute's name is NULL");
    ACL_CHECK(count == 0 || (count > 0 && values), ACL_ERROR_INVALID_PARAM,
              "the attribute \"%.100s\" has a NULL value, or a negative count", name);
    ACL_TRY(acl_pin(&attributes_kind, attr, &own));
    LOCK_SCOPE(own);
    return put_from(&own->settings, name, source, values, (size_t)count);
}

#define SETTERS(Name, type, source)                                               \
    aclError aclopSetAttr##Name(aclopAttr *attr, const char *name, type value)    \
    {                                                                             \
        return set(attr, name, source, &value, 1);                                \
    }                                                                             \
    aclError aclopSetAttrList##Name(aclopAttr *attr, const char *name, int count, \
                                    const type *values)                           \
    {                                                                             \
        return set(attr, name, source, values, count);                            \
    }

SETTERS(Bool, uint8_t, FROM_BOOL)
SETTERS(Int, int64_t, FROM_INT)
SETTERS(Float, float, FROM_FLOAT)
SETTERS(DataType, aclDataType, FROM_TYPE)

aclError aclopSetAttrString(aclopAttr *attr, const char *name, const char *value)
{
    return set(attr, name, FROM_TEXT, value, 1);
}

aclError aclopSetAttrListString(aclopAttr *attr, const char *name, int count, const char **values)
{
    return set(attr, name, FROM_OTHER, values, count);
}

aclError aclopSetAttrListListInt(aclopAttr *attr, const char *name, int lists, const int *lengths,
                                 const int64_t *const values[])
{
    return set(attr, name, FROM_OTHER, lengths ? values : NULL, lists);
}
