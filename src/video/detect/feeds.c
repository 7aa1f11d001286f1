/* The inputs that detectors take beside the picture. They tell the model that the tensor is the
 * whole original, so that every model's boxes come in the tensor's pixels. */
#include <string.h>

#include "video/detect/detect.h"

static const struct {
    const char *name;
    enum feed_role role;
} known[] = {{"pixel_mask", FEED_MASK},
             {"orig_target_sizes", FEED_WIDTH_HEIGHT},
             {"im_shape", FEED_HEIGHT_WIDTH},
             {"scale_factor", FEED_SCALE}};

static struct feed feed_of(const frl_value_info *input)
{
    struct feed feed = {input->optional ? FEED_ABSENT : FEED_PICTURE, input->dtype, {-1, -1}};

    for (size_t i = 0; i < COUNT_OF(known); i++)
        feed.role = strcmp(input->name, known[i].name) == 0 ? known[i].role : feed.role;
    if (input->rank == 3)
        feed.mask = (struct extent){input->shape[2], input->shape[1]};
    return feed;
}

frl_status feeds_describe(frl_model model, struct feed *feeds, size_t count, size_t *picture)
{
    char unknown[ERROR_CAPACITY / 2] = "";
    size_t pictures = 0;

    for (size_t i = 0; i < count; i++) {
        frl_value_info input = FRL_SIZED(frl_value_info);

        FRL_TRY(frl_model_get_input(model, i, &input));
        feeds[i] = feed_of(&input);
        if (feeds[i].role != FEED_PICTURE)
            continue;
        text_append(unknown, sizeof unknown, "%s\"%s\"", pictures++ ? ", " : "", input.name);
        *picture = i;
    }
    FRL_CHECK(pictures == 1, FRL_UNSUPPORTED,
              "a detector takes one picture, and may take pixel_mask, orig_target_sizes, im_shape "
              "and scale_factor. Apart from those, this model takes %s",
              pictures ? unknown : "nothing");
    return FRL_OK;
}

frl_status feed_make(const struct feed *feed, int64_t batch, struct extent size, frl_tensor *out)
{
    const bool is_mask = feed->role == FEED_MASK, is_height_first = feed->role == FEED_HEIGHT_WIDTH;
    const int64_t rows = feed->mask.height > 0 ? feed->mask.height : size.height;
    const int64_t shape[] = {batch, is_mask ? rows : 2,
                             feed->mask.width > 0 ? feed->mask.width : size.width};
    const int64_t sides[] = {size.width, size.height};
    frl_tensor_info info = FRL_SIZED(frl_tensor_info);
    SCOPED_TENSOR numbers = {0};

    if (feed->role == FEED_ABSENT)
        return frl_tensor_create_absent(out);
    FRL_TRY(frl_tensor_create((frl_device){0}, FRL_FLOAT32, shape, 2 + is_mask, &numbers));
    FRL_TRY(frl_tensor_get_info(numbers, &info));
    for (size_t i = 0; i < info.count; i++)
        ((float *)info.data)[i] =
            is_mask || feed->role == FEED_SCALE ? 1 : (float)sides[(i + is_height_first) % 2];
    return frl_tensor_convert(numbers, feed->dtype, out);
}
