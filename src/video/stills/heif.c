/* The kind and the orientation of the primary item of a HEIF file, by ISO/IEC 23008-12. */
#include <string.h>

#include "video/stills/stills.h"

enum {
    /* A phone's has some tens of kilobytes. */
    LARGEST_META_BYTES = 16 << 20,
    BOX_HEAD_BYTES = 8
};

/* What is left to read. Past its end there are zeros. */
struct cursor {
    const uint8_t *at, *end;
};

static uint32_t take(struct cursor *cursor, int bytes)
{
    uint32_t number = 0;

    while (bytes-- > 0)
        number = number << 8 | (cursor->at < cursor->end ? *cursor->at++ : 0);
    return number;
}

/* Gives the next box's type, or 0 if there is none. */
static uint32_t take_box(struct cursor *boxes, struct cursor *contents)
{
    const int64_t size = (int64_t)take(boxes, 4) - BOX_HEAD_BYTES;
    const uint32_t type = take(boxes, 4);

    if (size < 0 || size > boxes->end - boxes->at)
        return 0;
    *contents = (struct cursor){boxes->at, boxes->at + size};
    boxes->at += size;
    return type;
}

static uint32_t type_named(const char name[4])
{
    return take(&(struct cursor){(const uint8_t *)name, (const uint8_t *)name + 4}, 4);
}

/* Empty if there is none. */
static struct cursor find_box(struct cursor boxes, const char *name)
{
    struct cursor contents = {0};

    for (uint32_t type = 0; (type = take_box(&boxes, &contents));) {
        if (type == type_named(name))
            return contents;
    }
    return (struct cursor){boxes.end, boxes.end};
}

/* After a box's version and flags: a number that is of 32 bits from version `wide` on. */
static uint32_t take_versioned(struct cursor *box, uint32_t wide)
{
    return take(box, take(box, 4) >> 24 >= wide ? 4 : 2);
}

static uint32_t type_of_item(struct cursor meta, uint32_t item)
{
    struct cursor entries = find_box(meta, "iinf"), entry = {0};

    take_versioned(&entries, 1);
    while (take_box(&entries, &entry)) {
        if (take_versioned(&entry, 3) != item)
            continue;
        take(&entry, 2); /* its protection */
        return take(&entry, 4);
    }
    return 0;
}

/* Properties count from 1. Each turn is a quarter to the left. */
static void apply_property(struct cursor properties, uint32_t number, struct orientation *o)
{
    struct cursor property = {0};
    uint32_t type = 0;

    while (number-- > 0 && (type = take_box(&properties, &property)))
        continue;
    const uint32_t value = type ? take(&property, 1) : 0;

    for (uint32_t quarter = 0; type == type_named("irot") && quarter < value % 4; quarter++)
        *o = (struct orientation){!o->transposed, o->flips_y, !o->flips_x};
    if (type == type_named("imir"))
        *(value & 1 ? &o->flips_x : &o->flips_y) ^= true;
}

static struct orientation orientation_of_item(struct cursor meta, uint32_t item)
{
    const struct cursor both = find_box(meta, "iprp"), properties = find_box(both, "ipco");
    struct cursor links = find_box(both, "ipma");
    struct orientation result = {0};
    const uint32_t version = take(&links, 1), is_wide = take(&links, 3) & 1;
    const uint32_t number_mask = is_wide ? 0x7FFF : 0x7F;

    for (uint32_t items = take(&links, 4); items > 0 && links.at < links.end; items--) {
        const bool is_wanted = take(&links, version ? 4 : 2) == item;

        for (uint32_t count = take(&links, 1); count > 0; count--) {
            const uint32_t number = take(&links, is_wide ? 2 : 1) & number_mask;

            if (is_wanted)
                apply_property(properties, number, &result);
        }
        if (is_wanted)
            break;
    }
    return result;
}

static frl_status examine_meta(struct cursor meta, struct orientation *out)
{
    take(&meta, 4); /* its version and flags */
    struct cursor primary = find_box(meta, "pitm");
    const uint32_t item = take_versioned(&primary, 1), type = type_of_item(meta, item);

    FRL_CHECK(type != type_named("grid") && type != type_named("iovl"), FRL_UNSUPPORTED,
              "the picture is stored in tiles, which FFmpeg's libraries do not join. Convert it "
              "to JPEG or PNG");
    *out = orientation_of_item(meta, item);
    return FRL_OK;
}

/* Goes to the contents of the box "meta", and gives their size: 0 if the coded data come first in
 * an input that cannot seek, or there is none. */
static int64_t seek_meta(AVIOContext *file)
{
    for (;;) {
        int64_t size = avio_rb32(file);
        const uint32_t type = avio_rb32(file);

        size = size == 1 ? (int64_t)(avio_rb64(file) & INT64_MAX) - 2 * BOX_HEAD_BYTES
                         : size - BOX_HEAD_BYTES;
        if (size < 0 || size > INT64_MAX - avio_tell(file) ||
            (type == type_named("mdat") && !file->seekable))
            return 0;
        if (type == type_named("meta"))
            return size;
        if (avio_skip(file, size) < 0)
            return 0;
    }
}

static bool is_heif(const AVFormatContext *format)
{
    const AVDictionaryEntry *brands = av_dict_get(format->metadata, "compatible_brands", NULL, 0);

    /* Other containers keep the brands of the file that they were made from. */
    return av_match_name("mov", format->iformat->name) && brands && strstr(brands->value, "mif1");
}

frl_status heif_examine(AVFormatContext *format, struct orientation *out)
{
    FRL_BUFFER(uint8_t) *meta = NULL;

    if (!is_heif(format))
        return FRL_OK;
    const int64_t position = avio_tell(format->pb);

    FRL_CHECK(avio_seek(format->pb, 0, SEEK_SET) == 0, FRL_UNSUPPORTED,
              "this HEIF picture cannot be read from a pipe or a stream. Save it as a file");
    const int64_t size = min64(seek_meta(format->pb), LARGEST_META_BYTES);

    FRL_TRY(MEMORY_NEW(meta, size + 1));
    const int64_t count = size > 0 ? max64(avio_read(format->pb, meta, (int)size), 0) : 0;

    avio_seek(format->pb, position, SEEK_SET);
    return examine_meta((struct cursor){meta, meta + count}, out);
}
