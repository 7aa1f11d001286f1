/* A profiler's events in Chrome's trace format. */
#include <unistd.h>

#include "base/containers/buffer.h"
#include "base/files/draft_file.h"
#include "run/profiler.h"

enum {
    PIECE_BYTES = 16 << 10
};

/* In microseconds, by integers, since a locale may give floats a comma. */
static void add_time(struct buffer *out, const char *key, int64_t nanoseconds)
{
    buffer_print(out, ",\"%s\":%" PRId64 ".%03" PRId64, key, nanoseconds / 1000,
                 nanoseconds % 1000);
}

static void add_event(struct buffer *out, const struct profile_event *event, bool names_thread)
{
    const frl_profile_step *step = event->step;

    if (names_thread)
        buffer_print(out,
                     ",\n{\"ph\":\"M\",\"name\":\"thread_name\",\"pid\":%d,\"tid\":%d,"
                     "\"args\":{\"name\":\"%s\"}}",
                     getpid(), event->thread, event->is_helper ? "worker" : "caller");
    buffer_print(out, ",\n{\"ph\":\"X\",\"pid\":%d,\"tid\":%d", getpid(), event->thread);
    add_time(out, "ts", event->start);
    add_time(out, "dur", event->end - event->start);
    buffer_add_field(out, ",\"name\":", step->op);
    buffer_add_field(out, ",\"cat\":", step->device_type == FRL_DEVICE_CPU ? "cpu" : "cuda");
    buffer_add_field(out, ",\"args\":{\"node\":", step->node);
    buffer_add_field(out, ",\"kernel\":", step->kernel);
    buffer_add_field(out, ",\"shape\":", step->shape);
    if (event->is_helper)
        add_time(out, "busy_us", event->busy);
    BUFFER_ADD(out, "}}");
}

static frl_status flush(struct buffer *text, struct draft_file *file, uint64_t *offset)
{
    FRL_CHECK(!text->has_failed, FRL_OUT_OF_MEMORY, "out of memory for the trace");
    FRL_TRY(draft_file_write(file, *offset, text->data, text->size));
    *offset += text->size;
    text->size = 0;
    return FRL_OK;
}

frl_status profiler_save_trace(struct profiler *profiler, const char *path)
{
    __attribute__((cleanup(buffer_free))) struct buffer text = {0};
    FRL_AUTO(draft_file) *file = NULL;
    struct map threads = {0};
    uint64_t offset = 0;
    REGION_SCOPE(scratch);
    MUTEX_SCOPE(&profiler->mutex);

    FRL_TRY(profiler_check_whole(profiler));
    FRL_TRY(draft_file_create(path, &file));
    buffer_print(&text,
                 "{\"traceEvents\":[\n{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":%d,"
                 "\"args\":{\"name\":\"ferrule\"}}",
                 getpid());
    for (size_t i = 0; i < profiler->events.count; i++) {
        struct profile_event *event = &profiler->events.items[i];
        const bool is_new = !map_get(&threads, &event->thread, sizeof event->thread);

        if (is_new)
            FRL_TRY(map_put(&scratch, &threads, &event->thread, sizeof event->thread, event));
        add_event(&text, event, is_new);
        if (text.size >= PIECE_BYTES)
            FRL_TRY(flush(&text, file, &offset));
    }
    BUFFER_ADD(&text, "\n]}\n");
    FRL_TRY(flush(&text, file, &offset));
    return draft_file_publish(file);
}
