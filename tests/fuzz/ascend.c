/* A libFuzzer target for the text files of the Ascend layers. With a brace first, the input is a
 * rank table. Else it is an atc command's options, a NUL, and an AIPP file. It works in the current
 * folder, where seeds.py has put net.onnx. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "acl/acl.h"
#include "compat/hccl/comm.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void save(const char *path, const char *start, const uint8_t *data, size_t size)
{
    FILE *file = fopen(path, "w");

    if (!file || fputs(start, file) < 0 || fwrite(data, 1, size, file) != size || fclose(file) != 0)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static bool has_device;
    const size_t length = strnlen((const char *)data, size), rest = size - length - (length < size);
    uint32_t model = 0;

    if (size > 0 && *data == '{') {
        save("ranks.json", "", data, size);
        hccl_read_table("ranks.json", &(struct joining){0});
        return 0;
    }
    /* No path leads out of the folder. */
    if (memchr(data, '/', length))
        return -1;
    if (!has_device && aclrtSetDevice(0) != ACL_SUCCESS)
        abort();
    has_device = true;
    save("net.om", "atc --model=net.onnx ", data, length);
    save("aipp.cfg", "", data + size - rest, rest);
    if (aclmdlLoadFromFile("net.om", &model) == ACL_SUCCESS && aclmdlUnload(model) != ACL_SUCCESS)
        abort();
    return 0;
}
