/* A model's own copy of its options, which serves its later versions too. */
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "api/model.h"
#include "api/tensor_handle.h"
#include "base/sized.h"

enum {
    DEFAULT_PLAN_CACHE = 32,
    LARGEST_PLAN_CACHE = 1 << 16
};

static frl_status keep_names(struct region *region, const char *option, size_t count,
                             const char *const **names)
{
    const char **copies = NULL;

    if (count == 0)
        return FRL_OK;
    FRL_CHECK(*names, FRL_INVALID_ARGUMENT, "`%s` is NULL, but its count is %zu", option, count);
    FRL_TRY(REGION_NEW(region, copies, count));
    for (size_t i = 0; i < count; i++) {
        const char *name = (*names)[i];

        FRL_CHECK(name, FRL_INVALID_ARGUMENT, "name %zu of `%s` is NULL", i, option);
        FRL_TRY(region_string(region, name, strlen(name), &copies[i]));
    }
    *names = copies;
    return FRL_OK;
}

static frl_status keep_weight(struct model *model, const frl_weight *weight)
{
    FRL_PINNED(tensor) *given = NULL;
    struct region *region = &model->descriptions.region;
    struct replacements *all = &model->replacements;
    struct replacement *own = &all->items[all->count++];

    FRL_CHECK(weight->name, FRL_INVALID_ARGUMENT, "its name is NULL");
    const size_t length = strlen(weight->name);

    FRL_CHECK(!map_get(&all->by_name, weight->name, length), FRL_INVALID_ARGUMENT,
              "\"%.200s\" is given twice", weight->name);
    FRL_TRY(handle_pin(&tensor_kind, weight->tensor.id, &given));
    FRL_CHECK(tensor_is_dense(given), FRL_INVALID_ARGUMENT, "it must be a tensor, not %s",
              tensor_format(given).text);
    FRL_TRY(tensor_clone(given, NULL, &own->tensor));
    FRL_TRY(region_string(region, weight->name, length, &own->name));
    return map_put(region, &all->by_name, own->name, length, own);
}

static frl_status keep_weights(struct model *model)
{
    BUDGET_SCOPE(model->device->budget);
    const frl_weight *weights = FRL_MOVE(model->options.weights);
    const size_t count = model->options.weight_count;

    if (count == 0)
        return FRL_OK;
    FRL_CHECK(weights, FRL_INVALID_ARGUMENT, "`weights` is NULL, but its count is %zu", count);
    FRL_TRY(REGION_NEW(&model->descriptions.region, model->replacements.items, count));
    for (size_t i = 0; i < count; i++)
        FRL_TRY(keep_weight(model, &weights[i]), "weight %zu of the options", i);
    return FRL_OK;
}

static frl_status keep_operator(struct model *model, const frl_operator *given)
{
    struct region *region = &model->descriptions.region;
    frl_operator own;

    FRL_TRY(sized_read(given, &own, sizeof own));
    FRL_CHECK(own.name && own.shape && own.run, FRL_INVALID_ARGUMENT,
              "an operator needs a `name`, a `shape` rule and a `run` kernel");
    const char *domain = !own.domain || strcmp(own.domain, "ai.onnx") == 0 ? "" : own.domain;

    FRL_CHECK(!custom_find(&model->operators, &(struct node){.domain = domain, .type = own.name}),
              FRL_INVALID_ARGUMENT, "the operator %.200s is given twice", own.name);
    FRL_TRY(region_string(region, domain, strlen(domain), &own.domain));
    FRL_TRY(region_string(region, own.name, strlen(own.name), &own.name));
    return LIST_PUSH(region, model->operators.all, own);
}

/* It is never unloaded, so no run or thread can outlive its code. A bare name is a file's, and is
 * not searched for. */
static frl_status keep_library(struct model *model, const char *name)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s%s", strchr(name, '/') ? "" : "./", name);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);

    FRL_CHECK(library, FRL_IO_ERROR, "cannot load a library of operators: %s", dlerror());
    const frl_operator *const *(*list)(void) =
        (__typeof__(list))dlsym(library, "frl_library_operators");

    dlclose(library);
    FRL_CHECK(list, FRL_INVALID_ARGUMENT,
              "%s has no operators for Ferrule. FRL_OPERATOR_LIBRARY, of <ferrule/operator.h>, "
              "lists them",
              name);
    for (const frl_operator *const *each = list(); each && *each; each++)
        FRL_TRY(keep_operator(model, *each), "%s", name);
    return FRL_OK;
}

static frl_status keep_operators(struct model *model)
{
    frl_model_options *own = &model->options;
    const frl_operator *const *given = FRL_MOVE(own->operators);

    FRL_CHECK(given || own->operator_count == 0, FRL_INVALID_ARGUMENT,
              "`operators` is NULL, but its count is %zu", own->operator_count);
    for (size_t i = 0; i < own->operator_count; i++)
        FRL_TRY(keep_operator(model, given[i]), "operator %zu of the options", i);
    FRL_TRY(keep_names(&model->descriptions.region, "operator_libraries",
                       own->operator_library_count, &own->operator_libraries));
    for (size_t i = 0; i < own->operator_library_count; i++)
        FRL_TRY(keep_library(model, own->operator_libraries[i]));
    return FRL_OK;
}

frl_status model_keep_options(struct model *model, const frl_model_options *options)
{
    static const char *const names[] = {"fp32", "tf32", "fp16", "bf16"};
    const struct device *device = model->device;
    const struct backend *backend = device->accelerator ? device->accelerator : device->cpu;
    frl_model_options *own = &model->options;

    FRL_TRY(sized_read(options, own, sizeof *own));
    FRL_CHECK((size_t)own->precision < COUNT_OF(names), FRL_INVALID_ARGUMENT,
              "there is no precision %d", own->precision);
    FRL_CHECK(backend->precisions >> own->precision & 1, FRL_UNSUPPORTED,
              "the device %s has no %s kernels. Use fp32", device->info.name,
              names[own->precision]);
    FRL_CHECK(own->plan_cache_size <= LARGEST_PLAN_CACHE, FRL_INVALID_ARGUMENT,
              "plan_cache_size is above %d", LARGEST_PLAN_CACHE);
    if (own->plan_cache_size == 0)
        own->plan_cache_size = DEFAULT_PLAN_CACHE;
    FRL_CHECK(!own->infer_outputs || !own->describe_only, FRL_INVALID_ARGUMENT,
              "infer_outputs needs the operators, which describe_only leaves unread");
    FRL_CHECK(!own->checkable || (!own->describe_only && !own->reference), FRL_INVALID_ARGUMENT,
              "checkable needs tuned kernels to check, and so goes with neither describe_only nor "
              "reference");
    FRL_TRY(keep_names(&model->descriptions.region, "overridable", own->overridable_count,
                       &own->overridable));
    FRL_TRY(keep_names(&model->descriptions.region, "inner_values", own->inner_value_count,
                       &own->inner_values));
    FRL_TRY(keep_operators(model));
    FRL_TRY(keep_weights(model));
    if (!own->data_folder)
        return FRL_OK;
    return region_string(&model->descriptions.region, own->data_folder, strlen(own->data_folder),
                         &own->data_folder);
}
