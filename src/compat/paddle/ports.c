/* What a predictor tells of its inputs and outputs. */
#include <string.h>

#include "compat/paddle/arrays.h"
#include "compat/paddle/predictor.h"

static size_t count_of(const struct loaded *loaded, bool are_inputs)
{
    return are_inputs ? loaded->inputs.count : loaded->outputs.count;
}

frl_status pd_describe(const struct loaded *loaded, bool is_input, size_t index,
                       frl_value_info *out)
{
    *out = (frl_value_info)FRL_SIZED(frl_value_info);
    return (is_input ? frl_model_get_input : frl_model_get_output)(loaded->model, index, out);
}

/* The length of NAME in "NAME@lod", and 0 for any other port. */
static size_t owner_length(const frl_value_info *info)
{
    const char *mark = strrchr(info->name, '@');

    return mark && strcmp(mark, "@lod") == 0 && info->dtype == FRL_INT64
               ? (size_t)(mark - info->name)
               : 0;
}

/* Hides the last port that is left if it holds the offsets of an earlier one. */
static frl_status hide_last(const struct loaded *loaded, bool is_input, struct side *side)
{
    const size_t last = side->count - 1;
    frl_value_info port, owner;

    FRL_TRY(pd_describe(loaded, is_input, last, &port));
    const size_t length = owner_length(&port);

    for (size_t i = 0; length > 0 && i < last; i++) {
        FRL_TRY(pd_describe(loaded, is_input, i, &owner));
        if (strlen(owner.name) == length && memcmp(owner.name, port.name, length) == 0) {
            side->offsets_ports[i] = last;
            side->count = last;
        }
    }
    return FRL_OK;
}

static frl_status survey(const struct loaded *loaded, bool is_input, size_t total,
                         struct side *side)
{
    side->count = side->total = total;
    FRL_TRY(MEMORY_NEW(side->offsets_ports, total));
    for (size_t left = total; left > 0 && side->count == left; left--)
        FRL_TRY(hide_last(loaded, is_input, side));
    return FRL_OK;
}

frl_status pd_survey_ports(struct loaded *loaded)
{
    frl_model_info info = FRL_SIZED(frl_model_info);

    FRL_TRY(frl_model_get_info(loaded->model, &info));
    FRL_TRY(survey(loaded, true, info.input_count, &loaded->inputs));
    return survey(loaded, false, info.output_count, &loaded->outputs);
}

frl_status pd_find_port(const struct loaded *loaded, bool is_input, const char *name, size_t *out)
{
    char names[ERROR_CAPACITY / 2];
    frl_value_info info;

    FRL_REQUIRE(name);
    if ((is_input ? frl_model_find_input : frl_model_find_output)(loaded->model, name, out) ==
            FRL_OK &&
        *out < count_of(loaded, is_input))
        return FRL_OK;
    names[0] = '\0';
    for (size_t i = 0; i < count_of(loaded, is_input); i++) {
        FRL_TRY(pd_describe(loaded, is_input, i, &info));
        text_append(names, sizeof names, "%s\"%s\"", i ? ", " : "", info.name);
    }
    return FRL_FAIL(FRL_INVALID_ARGUMENT, "the model has no %s \"%s\". It has %s",
                    is_input ? "input" : "output", name, *names ? names : "none");
}

static frl_status list_names(PD_Predictor *predictor, bool are_inputs, PD_OneDimArrayCstr **out)
{
    FRL_AUTO(loaded) *loaded = NULL;
    frl_value_info info;

    FRL_TRY(pd_loaded_of(predictor, &loaded));
    FRL_TRY(ARRAY_NEW(*out, count_of(loaded, are_inputs)));
    for (size_t i = 0; i < (*out)->size; i++) {
        FRL_TRY(pd_describe(loaded, are_inputs, i, &info));
        FRL_TRY(pd_copy_text(info.name, &(*out)->data[i]));
    }
    return FRL_OK;
}

static frl_status make_info(const frl_value_info *info, PD_IOInfo **out)
{
    const size_t rank = (size_t)max64(info->rank, 0);

    FRL_TRY(MEMORY_NEW(*out, 1));
    (*out)->dtype = pd_type_of(info->dtype);
    FRL_TRY(ARRAY_NEW((*out)->shape, rank));
    if (rank > 0)
        memcpy((*out)->shape->data, info->shape, rank * sizeof *info->shape);
    return pd_cstr_create(info->name, strlen(info->name), &(*out)->name);
}

static frl_status list_infos(PD_Predictor *predictor, bool are_inputs, PD_IOInfos **out)
{
    FRL_AUTO(loaded) *loaded = NULL;
    frl_value_info info;

    FRL_TRY(pd_loaded_of(predictor, &loaded));
    FRL_TRY(MEMORY_NEW(*out, 1));
    FRL_TRY(MEMORY_NEW((*out)->io_info, count_of(loaded, are_inputs)));
    (*out)->size = count_of(loaded, are_inputs);
    for (size_t i = 0; i < (*out)->size; i++) {
        FRL_TRY(pd_describe(loaded, are_inputs, i, &info));
        FRL_TRY(make_info(&info, &(*out)->io_info[i]));
    }
    return FRL_OK;
}

#define SIDE_CALLS(Side, are_inputs)                                                        \
    size_t PD_PredictorGet##Side##Num(PD_Predictor *predictor)                              \
    {                                                                                       \
        FRL_AUTO(loaded) *loaded = NULL;                                                    \
        return REPORT(pd_loaded_of(predictor, &loaded)) ? count_of(loaded, are_inputs) : 0; \
    }                                                                                       \
    PD_OneDimArrayCstr *PD_PredictorGet##Side##Names(PD_Predictor *predictor)               \
    {                                                                                       \
        PD_OneDimArrayCstr *names = NULL;                                                   \
        if (!REPORT(list_names(predictor, are_inputs, &names)))                             \
            PD_OneDimArrayCstrDestroy(FRL_MOVE(names));                                     \
        return names;                                                                       \
    }                                                                                       \
    PD_IOInfos *PD_PredictorGet##Side##Infos(PD_Predictor *predictor)                       \
    {                                                                                       \
        PD_IOInfos *infos = NULL;                                                           \
        if (!REPORT(list_infos(predictor, are_inputs, &infos)))                             \
            PD_IOInfosDestroy(FRL_MOVE(infos));                                             \
        return infos;                                                                       \
    }                                                                                       \
    PD_Tensor *PD_PredictorGet##Side##Handle(PD_Predictor *predictor, const char *name)     \
    {                                                                                       \
        uint64_t id = 0;                                                                    \
        REPORT(pd_tensor_create(predictor, are_inputs, name, &id));                         \
        return pointer_of(id);                                                              \
    }

SIDE_CALLS(Input, true)
SIDE_CALLS(Output, false)
