/* ferrule devices. */
#include "cli/commands/commands.h"

static void print_device(const char *name, const frl_device_info *info, bool json)
{
    if (json) {
        printf("{\"name\":\"%s\",\"usable\":%s", name, info ? "true" : "false");
        print_json_field(info ? ",\"description\":" : ",\"reason\":",
                         info ? info->description : frl_last_error());
    } else {
        printf("%-8s %s", name, info ? "" : "not usable. ");
        print_name(info ? info->description : frl_last_error(), 0);
    }
    if (info && info->type == FRL_DEVICE_CPU)
        printf(json ? ",\"instruction_set\":\"%s\",\"threads\":%" PRId64
                    : " (kernels: %s, threads: %" PRId64 ")",
               info->instruction_set, info->threads);
    putchar(json ? '}' : '\n');
}

static bool probe(const char *name, const struct arguments *arguments, frl_device_info *info)
{
    frl_device_options options = FRL_SIZED(frl_device_options);
    frl_device device = {0};

    options.threads = arguments->threads;
    bool usable = frl_device_open(name, &options, &device) == FRL_OK &&
                  frl_device_get_info(device, info) == FRL_OK;
    frl_device_release(device);
    return usable;
}

int command_devices(const struct arguments *arguments)
{
    frl_device_info info = FRL_SIZED(frl_device_info);
    bool usable = probe("cpu", arguments, &info);

    if (!usable)
        return fail("%s", frl_last_error());
    fputs(arguments->json ? "{\"devices\":[" : "", stdout);
    print_device("cpu", &info, arguments->json);
    /* The first GPU that fails is the end of the list, and is news only if there is none before it.
     */
    for (int ordinal = 0; usable; ordinal++) {
        char name[32];

        snprintf(name, sizeof name, "cuda:%d", ordinal);
        usable = probe(name, arguments, &info);
        if (!usable && ordinal > 0)
            break;
        fputs(arguments->json ? "," : "", stdout);
        print_device(name, usable ? &info : NULL, arguments->json);
    }
    fputs(arguments->json ? "]" : "", stdout);
    print_codecs(arguments->json);
    fputs(arguments->json ? "}\n" : "", stdout);
    return 0;
}
