/* aclInit under a mutex, atexit(aclFinalize), a run, and a return from main. The argument's bits
 * choose what else is left undone by then. */
#include <memory>
#include <mutex>

#include "acl_model.h"

static std::mutex starting;
static std::unique_ptr<Model> outliving; /* destroyed after aclFinalize */

static void finalize()
{
    OK(aclFinalize());
    CHECK(aclFinalize() == ACL_ERROR_REPEAT_FINALIZE);
    await_no_library_threads();
}

static void start(unsigned)
{
    static bool is_started;
    const std::lock_guard<std::mutex> lock(starting);

    if (!is_started)
        OK(aclInit(nullptr) || std::atexit(finalize));
    is_started = true;
}

int main(int, char **argv)
{
    const long choices = std::strtol(argv[1], nullptr, 10);
    aclrtStream stream = nullptr;

    on_threads(3, start);
    OK(aclrtSetDevice(0));
    outliving.reset(new Model);
    outliving->show(5);
    OK(aclmdlExecute(outliving->id, outliving->input, outliving->output));
    CHECK(outliving->has_seen(5));
    if (choices & 1)
        OK(aclrtCreateStream(&stream));
    /* Nobody will come for this callback. */
    if (choices & 2)
        OK(aclrtSubscribeReport(1, stream) ||
           aclrtLaunchCallback([](void *) { CHECK(false); }, nullptr, ACL_CALLBACK_BLOCK, stream));
    for (int i = 0; i < 50 && (choices & 4); i++)
        OK(aclmdlExecuteAsync(outliving->id, outliving->input, outliving->output, stream));
    if (choices & 8)
        outliving.reset();
}
