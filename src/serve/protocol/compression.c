/* zlib, on our allocator. */
#include "serve/protocol/compression.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#define ZLIB_CONST
#include <zlib.h>

enum {
    GZIP_WRAPPER = 16,
    EITHER_WRAPPER = 32,
    LEAST_WINDOW_BITS = 9,
    FIRST_PIECE = 4 << 10,
    LARGEST_PIECE = 256 << 10,
    SAMPLE_BYTES = 32 << 10
};

static const char *const names[] = {
    [IDENTITY] = "identity", [GZIP] = "gzip", [DEFLATE] = "deflate"};

const char *encoding_name(enum encoding encoding)
{
    return names[encoding];
}

enum encoding encoding_named(const char *name, size_t length)
{
    enum encoding encoding = IDENTITY;

    while (encoding < UNKNOWN_ENCODING &&
           (length != strlen(names[encoding]) || strncasecmp(name, names[encoding], length) != 0))
        encoding++;
    return encoding;
}

enum encoding encoding_accepted(const char *header)
{
    enum encoding best = IDENTITY;
    double best_weight = 0;

    for (const char *at = header; *(at += strspn(at, ", \t")); at += strcspn(at, ",")) {
        const enum encoding encoding = encoding_named(at, strcspn(at, ",; \t"));
        const char *equals = memchr(at, '=', strcspn(at, ","));
        const double weight = equals ? strtod(equals + 1, NULL) : 1;

        if (encoding != UNKNOWN_ENCODING && weight > best_weight) {
            best = encoding;
            best_weight = weight;
        }
    }
    return best;
}

static void *allocate(void *context, unsigned count, unsigned size)
{
    return memory_alloc_passing((size_t)count * size);
}

static void release(void *context, void *block)
{
    memory_free(block);
}

struct inflater {
    z_stream stream;
    bool has_ended;
};

frl_status inflater_create(struct inflater **out)
{
    FRL_BUFFER(struct inflater) *inflater = NULL;

    FRL_TRY(MEMORY_NEW(inflater, 1));
    inflater->stream = (z_stream){.zalloc = allocate, .zfree = release};
    if (inflateInit2(&inflater->stream, MAX_WBITS + EITHER_WRAPPER) != Z_OK)
        return FRL_OUT_OF_MEMORY;
    *out = FRL_MOVE(inflater);
    return FRL_OK;
}

void inflater_free(struct inflater *inflater)
{
    if (inflater)
        inflateEnd(&inflater->stream);
    memory_free(inflater);
}

frl_status inflater_step(struct inflater *inflater, frl_string *input, struct buffer *out,
                         bool *has_more)
{
    z_stream *stream = &inflater->stream;
    const unsigned room = (unsigned)clamp64((int64_t)out->size, FIRST_PIECE, LARGEST_PIECE);
    const unsigned given = (unsigned)min64((int64_t)input->length, LARGEST_PIECE);

    /* A gzip file may have several members. */
    if (inflater->has_ended)
        inflateReset(stream);
    stream->next_in = (const Bytef *)input->data;
    stream->avail_in = given;
    stream->next_out = (Bytef *)buffer_reserve(out, room);
    stream->avail_out = room;
    const int code = stream->next_out ? inflate(stream, Z_NO_FLUSH) : Z_MEM_ERROR;

    if (code == Z_MEM_ERROR)
        return FRL_OUT_OF_MEMORY;
    FRL_CHECK(code == Z_OK || code == Z_STREAM_END || code == Z_BUF_ERROR, FRL_INVALID_ARGUMENT,
              "the compressed body is damaged: %s", stream->msg ? stream->msg : zError(code));
    *input = (frl_string){(const char *)stream->next_in, input->length - given + stream->avail_in};
    out->size += room - stream->avail_out;
    inflater->has_ended = code == Z_STREAM_END;
    *has_more = input->length > 0 || (!inflater->has_ended && stream->avail_out == 0);
    return FRL_OK;
}

bool inflater_has_ended(const struct inflater *inflater)
{
    return inflater->has_ended;
}

static frl_status deflate_all(frl_string input, enum encoding encoding, int level,
                              struct buffer *out)
{
    z_stream stream = {.zalloc = allocate, .zfree = release};
    int bits = LEAST_WINDOW_BITS, code = Z_OK;

    /* zlib clears its tables, which takes longer than a small reply. */
    while (bits < MAX_WBITS && input.length >> bits)
        bits++;
    if (deflateInit2(&stream, level, Z_DEFLATED, bits + (encoding == GZIP ? GZIP_WRAPPER : 0),
                     bits - 7, Z_DEFAULT_STRATEGY) != Z_OK)
        return FRL_OUT_OF_MEMORY;
    stream.next_in = (const Bytef *)input.data;
    while (code == Z_OK) {
        const size_t left = input.length - stream.total_in;
        const unsigned room = (unsigned)min64((int64_t)left, LARGEST_PIECE) + FIRST_PIECE;

        stream.avail_in = (unsigned)min64((int64_t)left, LARGEST_PIECE);
        stream.next_out = (Bytef *)buffer_reserve(out, room);
        stream.avail_out = room;
        code = stream.next_out ? deflate(&stream, stream.avail_in == left ? Z_FINISH : Z_NO_FLUSH)
                               : Z_MEM_ERROR;
        out->size += room - stream.avail_out;
    }
    deflateEnd(&stream);
    return code == Z_STREAM_END ? FRL_OK : FRL_OUT_OF_MEMORY;
}

/* Floats in binary shrink by a tenth, for more time than most runs take. They are only wrapped. */
static frl_status choose_level(const struct buffer *buffer, int *out)
{
    __attribute__((cleanup(buffer_free))) struct buffer sample = {0};

    if (buffer->size > (size_t)2 * SAMPLE_BYTES)
        FRL_TRY(deflate_all((frl_string){buffer->data + buffer->size / 2, SAMPLE_BYTES}, DEFLATE,
                            Z_BEST_SPEED, &sample));
    *out = sample.size > SAMPLE_BYTES * 4 / 5 ? Z_NO_COMPRESSION : Z_BEST_SPEED;
    return FRL_OK;
}

frl_status buffer_compress(struct buffer *buffer, enum encoding encoding)
{
    __attribute__((cleanup(buffer_free))) struct buffer other = {0};
    const struct buffer plain = *buffer;
    int level = 0;

    FRL_TRY(choose_level(buffer, &level));
    FRL_TRY(deflate_all((frl_string){plain.data, plain.size}, encoding, level, &other));
    *buffer = other;
    other = plain;
    return FRL_OK;
}
