/* A predictor's graph as bytes. Few programs ask for it, so a file is read again only then. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "compat/paddle/arrays.h"
#include "compat/paddle/predictor.h"

frl_status pd_remember_graph(struct loaded *loaded, const frl_model_parts *parts)
{
    frl_model_info info = FRL_SIZED(frl_model_info);
    char path[PATH_MAX];

    FRL_TRY(frl_model_get_info(loaded->model, &info));
    /* An ONNX graph holds its weights, which must not be kept twice. */
    if (parts->graph)
        return strcmp(info.format, "paddle") == 0
                   ? pd_cstr_create(parts->graph, parts->graph_size, &loaded->graph)
                   : FRL_OK;
    FRL_TRY(frl_model_get_file(loaded->model, 0, path, sizeof path));
    /* If the file has gone already, only a call that asks for it need fail. */
    stat(path, &loaded->graph_file);
    return FRL_OK;
}

static bool is_unchanged(const struct stat *now, const struct stat *then)
{
    return now->st_dev == then->st_dev && now->st_ino == then->st_ino &&
           now->st_size == then->st_size && now->st_mtim.tv_sec == then->st_mtim.tv_sec &&
           now->st_mtim.tv_nsec == then->st_mtim.tv_nsec;
}

static frl_status get_graph(PD_Predictor *predictor, PD_Cstr **out)
{
    FRL_AUTO(loaded) *loaded = NULL;
    char path[PATH_MAX];
    struct stat now;

    FRL_TRY(pd_loaded_of(predictor, &loaded));
    if (loaded->graph)
        return pd_cstr_create(loaded->graph->data, loaded->graph->size - 1, out);
    FRL_TRY(frl_model_get_file(loaded->model, 0, path, sizeof path),
            "an ONNX model in memory is not kept");
    FRL_TRY(pd_cstr_create(NULL, (size_t)loaded->graph_file.st_size, out));
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

    if (file < 0)
        return error_from_errno(errno, "cannot open %s", path);
    const off_t size = loaded->graph_file.st_size;
    const bool is_whole = pread(file, (*out)->data, (size_t)size, 0) == size &&
                          fstat(file, &now) == 0 && is_unchanged(&now, &loaded->graph_file);

    close(file);
    FRL_CHECK(is_whole, FRL_IO_ERROR, "%s has changed since it was loaded", path);
    return FRL_OK;
}

PD_Cstr *PD_FerruleGetGraph(PD_Predictor *predictor)
{
    PD_Cstr *graph = NULL;

    if (!REPORT(get_graph(predictor, &graph)))
        PD_CstrDestroy(FRL_MOVE(graph));
    return graph;
}
