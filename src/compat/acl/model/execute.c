/* Running a model. The datasets are read at the call, so they may change or go while it is queued.
 */
#include "compat/acl/base/types.h"
#include "compat/acl/model/dataset.h"
#include "compat/acl/model/model.h"
#include "compat/acl/runtime/stream.h"
#include "compat/acl/runtime/tensor_desc.h"

struct destination {
    aclDataBuffer *buffer;
    struct range range;
    size_t size;
};

struct execution {
    struct acl_job job;
    struct acl_model *model;
    struct dataset *results;
    struct acl_ports fed; /* the graph's inputs, in the chosen preset's shapes */
    frl_tensor *inputs, *outputs;
    struct destination *destinations;
    struct region region;
};

static void execution_destroy(struct object *object)
{
    struct execution *own = (struct execution *)object;

    for (size_t i = 0; own->destinations && i < own->fed.count; i++)
        frl_tensor_release(own->inputs[i]);
    for (size_t i = 0; own->destinations && i < own->model->signature->outputs.count; i++) {
        frl_tensor_release(own->outputs[i]);
        object_drop(own->destinations[i].range.block);
    }
    region_free(&own->region);
    object_drop(own->results);
    object_drop(own->model);
    memory_free(own);
}

static aclError bind_input(const struct acl_port *port, struct dataset_item item, frl_tensor *out)
{
    FRL_PINNED(tensor_desc) *desc = NULL;
    struct range range = {0};
    size_t size = 0;

    if (item.desc)
        ACL_TRY(acl_pin(&tensor_desc_kind, item.desc, &desc));
    const int64_t *dims = desc ? desc->dims : port->dims;
    const size_t rank = desc ? desc->rank : port->rank,
                 needed = acl_product(dims, rank, frl_dtype_size(port->dtype));

    ACL_CHECK(needed != SIZE_MAX, ACL_ERROR_MODEL_INPUT_NOT_MATCH,
              "the input \"%s\" has an open shape. Give it with aclmdlSetDatasetTensorDesc, or in "
              "FERRULE_ACL_SHAPES",
              port->name);
    ACL_TRY(acl_buffer_range(item.buffer, &range, &size));
    FRL_AUTO(block) *block = range.block;

    ACL_CHECK(needed <= size, ACL_ERROR_MODEL_INPUT_NOT_MATCH,
              "the input \"%s\" needs %zu bytes, and its buffer has %zu", port->name, needed, size);
    return acl_view_range(range, port->dtype, dims, rank, out);
}

static aclError check_count(const aclmdlDataset *dataset, size_t wanted, aclError code)
{
    size_t count = 0;

    ACL_TRY(acl_dataset_count(dataset, &count));
    ACL_CHECK(count == wanted, code, "the model has %zu %s(s), and the dataset %zu", wanted,
              code == ACL_ERROR_MODEL_INPUT_NOT_MATCH ? "input" : "output", count);
    return ACL_SUCCESS;
}

static aclError bind(struct execution *own, const aclmdlDataset *input, const aclmdlDataset *output)
{
    const struct signature *signature = own->model->signature;
    struct dataset_item item;
    size_t preset = 0;

    ACL_TRY(check_count(input, signature->inputs.count, ACL_ERROR_MODEL_INPUT_NOT_MATCH));
    ACL_TRY(check_count(output, signature->outputs.count, ACL_ERROR_MODEL_OUTPUT_NOT_MATCH));
    ACL_TRY(acl_dataset_preset(input, &preset));
    preset = preset < signature->presets.count ? preset : signature->largest_preset;
    own->fed = signature->preset_kind ? signature->presets.items[preset].inputs : signature->inputs;
    ACL_TRY_CORE(acl_dataset_retain(output, &own->results));
    ACL_TRY_CORE(REGION_NEW(&own->region, own->inputs, own->fed.count));
    ACL_TRY_CORE(REGION_NEW(&own->region, own->outputs, signature->outputs.count));
    ACL_TRY_CORE(REGION_NEW(&own->region, own->destinations, signature->outputs.count));
    for (size_t i = 0; i < own->fed.count; i++) {
        ACL_TRY(acl_dataset_item(input, i, &item));
        ACL_TRY(bind_input(&own->fed.items[i], item, &own->inputs[i]));
    }
    for (size_t i = 0; i < signature->outputs.count; i++) {
        ACL_TRY(acl_dataset_item(output, i, &item));
        own->destinations[i].buffer = item.buffer;
        ACL_TRY(
            acl_buffer_range(item.buffer, &own->destinations[i].range, &own->destinations[i].size));
    }
    return ACL_SUCCESS;
}

static aclError provide_memory(struct execution *own, struct destination *to, size_t bytes)
{
    void *data = NULL;

    ACL_TRY(acl_allocate(own->model->device, bytes, false, &data));
    const aclError error = aclUpdateDataBuffer(to->buffer, data, bytes);

    if (error != ACL_SUCCESS)
        aclrtFree(data);
    return error ? error : acl_buffer_range(to->buffer, &to->range, &to->size);
}

static aclError deliver(struct execution *own, size_t index)
{
    SCOPED_TENSOR view = {0};
    struct destination *to = &own->destinations[index];
    frl_tensor_info info = FRL_SIZED(frl_tensor_info);

    ACL_TRY_CORE(frl_tensor_get_info(own->outputs[index], &info));
    const size_t bytes = info.count * frl_dtype_size(info.dtype);

    if (!to->range.data && !own->job.stream)
        ACL_TRY(provide_memory(own, to, bytes));
    ACL_CHECK(bytes <= to->size, ACL_ERROR_MODEL_OUTPUT_NOT_MATCH,
              "the output \"%s\" needs %zu bytes, and its buffer has %zu",
              own->model->signature->outputs.items[index].name, bytes, to->size);
    ACL_TRY(acl_view_range(to->range, info.dtype, info.shape, info.rank, &view));
    ACL_TRY_CORE(frl_tensor_copy(own->outputs[index], view));
    return acl_dataset_describe(own->results, index,
                                &(struct tensor_facts){acl_type_of(info.dtype),
                                                       acl_format_of(info.shape, info.rank),
                                                       info.rank, info.shape});
}

static frl_status run(struct execution *own)
{
    MUTEX_SCOPE(&own->model->running);
    const frl_run_options options = {sizeof options, .outputs_on_device = true};
    const struct signature *signature = own->model->signature;

    return frl_predictor_run_with(own->model->predictor, own->inputs, own->fed.count, own->outputs,
                                  signature->outputs.count, &options);
}

static aclError execute(struct acl_job *job)
{
    struct execution *own = (struct execution *)job;

    ACL_TRY_CORE(run(own));
    for (size_t i = 0; i < own->model->signature->outputs.count; i++)
        ACL_TRY(deliver(own, i));
    return ACL_SUCCESS;
}

static aclError prepare(uint32_t id, const aclmdlDataset *input, const aclmdlDataset *output,
                        struct execution **out)
{
    ACL_TRY_CORE(MEMORY_NEW(*out, 1));
    object_init(&(*out)->job.object, execution_destroy);
    (*out)->job.execute = execute;
    ACL_TRY(acl_model_retain(id, &(*out)->model));
    return bind(*out, input, output);
}

aclError aclmdlExecute(uint32_t modelId, const aclmdlDataset *input, aclmdlDataset *output)
{
    FRL_AUTO(execution) *execution = NULL;

    ACL_TRY(prepare(modelId, input, output, &execution));
    return execute(&execution->job);
}

aclError aclmdlExecuteAsync(uint32_t modelId, const aclmdlDataset *input, aclmdlDataset *output,
                            aclrtStream stream)
{
    FRL_AUTO(execution) *execution = NULL;
    FRL_AUTO(acl_stream) *queue = NULL;

    ACL_TRY(prepare(modelId, input, output, &execution));
    ACL_TRY(acl_stream_retain(stream, &queue));
    return acl_submit(queue, &execution->job);
}
