/* Several frames in the model at once, a core for each. That beats all cores on one frame, whose
 * threads would wait for each other whenever the decoder took a core. */
#include <stdlib.h>

#include "cli.h"

struct lane {
    frl_stream stream;      /* none for a lone lane, which runs on the caller's thread */
    struct session session; /* its own predictor and tensors, on the borrowed model */
    frl_video_frame frame;
    frl_run_options options;
};

static void frame_release(const frl_video_frame *frame)
{
    frl_tensor_release(frame->tensor);
    video.frl_video_picture_release(frame->picture);
}

int lanes_open(struct lanes *lanes, const struct session *session, int64_t count, bool share_cores)
{
    lanes->items = calloc((size_t)count, sizeof *lanes->items);
    if (!lanes->items)
        return fail("out of memory");
    while (lanes->count < count) {
        struct lane *lane = &lanes->items[lanes->count++];

        lane->options = (frl_run_options){sizeof lane->options, .single_threaded = !share_cores};
        if (!session->model.id)
            continue;
        lane->session.info = session->info;
        TRY(session_add_predictor(&lane->session, session->model));
        if (count > 1)
            TRY_FRL(frl_stream_create(session->device, &lane->stream));
    }
    return 0;
}

void lanes_close(struct lanes *lanes)
{
    for (int64_t i = 0; i < lanes->count; i++) {
        struct lane *lane = &lanes->items[i];

        frl_stream_wait(lane->stream, FRL_FOREVER);
        frl_stream_release(lane->stream);
        session_close(&lane->session);
        frame_release(&lane->frame);
    }
    free(lanes->items);
}

static frl_status run(struct lane *lane)
{
    if (!lane->session.predictor.id)
        return FRL_OK;
    lane->session.inputs[0] = lane->frame.tensor;
    const frl_status status = session_try(&lane->session, &lane->options);

    lane->session.inputs[0].id = 0;
    return status;
}

static void run_in_stream(void *context, frl_status pending)
{
    struct lane *lane = context;
    const frl_status status = run(lane);

    if (status != FRL_OK)
        frl_stream_fail(lane->stream, status, frl_last_error());
}

int lanes_begin(struct lanes *lanes, const frl_video_frame *frame)
{
    struct lane *lane = &lanes->items[lanes->begun++ % lanes->count];

    frame_release(&lane->frame);
    lane->frame = *frame;
    if (lane->stream.id)
        TRY_FRL(frl_stream_call(lane->stream, run_in_stream, lane));
    return 0;
}

int lanes_finish(struct lanes *lanes, const frl_video_frame **frame, struct session *session)
{
    struct lane *lane = &lanes->items[lanes->finished++ % lanes->count];

    if ((lane->stream.id ? frl_stream_wait(lane->stream, FRL_FOREVER) : run(lane)) != FRL_OK)
        return fail("frame %" PRId64 ": %s", lane->frame.index, frl_last_error());
    for (size_t i = 0; i < session->info.output_count; i++) {
        const frl_tensor older = session->outputs[i];

        session->outputs[i] = lane->session.outputs[i];
        lane->session.outputs[i] = older;
    }
    *frame = &lane->frame;
    return 0;
}
