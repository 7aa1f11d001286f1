/* The library's entry, and its tables of functions. */
#include "compat/onnxruntime/calls.h"
#include "compat/onnxruntime/slots.h"

enum {
    /* A program of a release that is yet to come gets the same tables, with room to spare. */
    LAST_VERSION = 48,
    API_ROOM = 640,
    SMALL_ROOM = 64
};

/* Every argument of every slot is an integer or a pointer, which a function that has no use for it
 * may leave undeclared. */
typedef void (*slot)(void);

static OrtStatus *lack(const char *function)
{
    return ort_report(function, FRL_FAIL(FRL_UNSUPPORTED, "Ferrule does not implement it"));
}

static OrtStatus *later(void)
{
    return lack("a function that is newer than ONNX Runtime 1.28");
}

static void *mute(void)
{
    return NULL;
}

static OrtStatus *hint(const char *function, const struct handle_kind *kind, const void *pointer)
{
    FRL_PINNED(object) *object = NULL;

    return ort_report(function, handle_pin(kind, id_of(pointer), &object));
}

#define DECLARE_OWN(name) void ort_##name(void);
#define DEFINE_HINT(name, kind)                             \
    static OrtStatus *ort_##name(const void *pointer)       \
    {                                                       \
        return hint(__func__, &ort_##kind##_kind, pointer); \
    }
#define DEFINE_RELEASE(name, kind)                          \
    static void ort_##name(const void *pointer)             \
    {                                                       \
        handle_release(&ort_##kind##_kind, id_of(pointer)); \
    }
#define DEFINE_LACK(name)              \
    static OrtStatus *ort_##name(void) \
    {                                  \
        return lack(__func__);         \
    }
#define NOTHING(name)
#define ENTRY(name, ...) (slot) ort_##name,
#define MUTE_ENTRY(name) (slot) mute,
#define ONE(...) +1 /* NOLINT(bugprone-macro-parentheses): a term of a sum */

/* NOLINTBEGIN(bugprone-macro-parentheses): declarations */
#define TABLE(name, ROWS, room)                                                                   \
    ROWS(DECLARE_OWN, DEFINE_HINT, DEFINE_RELEASE, DEFINE_LACK, NOTHING)                          \
    static const slot name[room] = {                                                              \
        ROWS(ENTRY, ENTRY, ENTRY, ENTRY, MUTE_ENTRY)[ROWS(ONE, ONE, ONE, ONE, ONE)... room - 1] = \
            (slot)later}
/* NOLINTEND(bugprone-macro-parentheses) */

TABLE(api, API_SLOTS, API_ROOM);
TABLE(editor, EDITOR_SLOTS, SMALL_ROOM);
TABLE(compiler, COMPILE_SLOTS, SMALL_ROOM);
TABLE(interop, INTEROP_SLOTS, SMALL_ROOM);

const struct side_tables ort_side_tables = {
    .editor = editor, .compiler = compiler, .interop = interop};

static const OrtApi *get_api(uint32_t version)
{
    return version >= 1 && version <= LAST_VERSION ? (const void *)api : NULL;
}

static const char *get_version(void)
{
    return ORT_VERSION;
}

FRL_API const OrtApiBase *OrtGetApiBase(void);

const OrtApiBase *OrtGetApiBase(void)
{
    static const OrtApiBase base = {get_api, get_version};

    return &base;
}
