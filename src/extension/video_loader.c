/* Filling the table. */
#include "extension/video_loader.h"

#include <dlfcn.h>

#include "extension/part.h"

struct video_functions video;

frl_status video_load(void)
{
    static void *library;

    if (library)
        return FRL_OK;
    library = part_open(VIDEO_LIBRARY, "video or pictures",
                        "libavformat-dev, libavcodec-dev, libavfilter-dev and libswscale-dev");
    if (!library)
        return FRL_UNSUPPORTED;
#define FIND(name) video.name = (__typeof__(name) *)dlsym(library, #name);
    VIDEO_FUNCTIONS(FIND)
    return FRL_OK;
}
