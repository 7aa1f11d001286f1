/* A libFuzzer target: any text as a config.pbtxt. What it takes must be written as a message too.
 */
#include <stdlib.h>
#include <string.h>

#include "serve/models/settings.h"
#include "serve/protocol/schema.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    json_set_up();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    __attribute__((cleanup(buffer_free))) struct buffer message = {0};
    FRL_AUTO(settings) *settings = NULL;
    char *text = strndup(size ? (const char *)data : "", size);

    if (!text || settings_load(NULL, &(struct limits){.timeout = 1}, &settings) != FRL_OK)
        abort();
    if (settings_parse(settings, text) == FRL_OK) {
        char *json = json_dumps(settings->tree, 0);

        schema_encode(model_config_schema, settings->tree, &message);
        if (!json || settings->version_count == 0 || !(settings->limits.timeout > 0))
            abort();
        free(json);
    }
    free(text);
    return 0;
}
