/* The names and numbers of Triton's messages. */
#include "serve/protocol/schema.h"

#define MESSAGE(...) ((const struct field[]){__VA_ARGS__ __VA_OPT__(, ){0}})
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* clang-format off */
static const char *const data_types[] = {
    "TYPE_INVALID", "TYPE_BOOL", "TYPE_UINT8", "TYPE_UINT16", "TYPE_UINT32", "TYPE_UINT64",
    "TYPE_INT8", "TYPE_INT16", "TYPE_INT32", "TYPE_INT64", "TYPE_FP16", "TYPE_FP32", "TYPE_FP64",
    "TYPE_STRING", "TYPE_BF16", NULL};

static const struct field reshape[] = {{.name = "shape", .number = 1, .type = FIELD_INTEGER,
    .form = MANY}, {0}};

static const struct field input[] = {
    {.name = "name", .number = 1, .type = FIELD_TEXT},
    {.name = "data_type", .number = 2, .type = FIELD_WORD, .words = data_types},
    {.name = "format", .number = 3, .type = FIELD_WORD,
     .words = WORDS("FORMAT_NONE", "FORMAT_NHWC", "FORMAT_NCHW")},
    {.name = "dims", .number = 4, .type = FIELD_INTEGER, .form = MANY},
    {.name = "reshape", .number = 5, .type = FIELD_MESSAGE, .message = reshape},
    {.name = "optional", .number = 8, .type = FIELD_FLAG},
    {0}};

static const struct field output[] = {
    {.name = "name", .number = 1, .type = FIELD_TEXT},
    {.name = "data_type", .number = 2, .type = FIELD_WORD, .words = data_types},
    {.name = "dims", .number = 3, .type = FIELD_INTEGER, .form = MANY},
    {.name = "label_filename", .number = 4, .type = FIELD_TEXT},
    {.name = "reshape", .number = 5, .type = FIELD_MESSAGE, .message = reshape},
    {0}};

static const struct field version_policy[] = {
    {.name = "latest", .number = 1, .type = FIELD_MESSAGE,
     .message = MESSAGE({.name = "num_versions", .number = 1, .type = FIELD_COUNT})},
    {.name = "all", .number = 2, .type = FIELD_MESSAGE, .message = MESSAGE()},
    {.name = "specific", .number = 3, .type = FIELD_MESSAGE,
     .message = MESSAGE({.name = "versions", .number = 1, .type = FIELD_COUNT, .form = MANY})},
    {0}};

static const struct field dynamic_batching[] = {
    {.name = "preferred_batch_size", .number = 1, .type = FIELD_COUNT, .form = MANY},
    {.name = "max_queue_delay_microseconds", .number = 2, .type = FIELD_COUNT},
    {.name = "default_queue_policy", .number = 6, .type = FIELD_MESSAGE, .message = MESSAGE(
        {.name = "timeout_action", .number = 1, .type = FIELD_WORD,
         .words = WORDS("REJECT", "DELAY")},
        {.name = "default_timeout_microseconds", .number = 2, .type = FIELD_COUNT},
        {.name = "max_queue_size", .number = 4, .type = FIELD_COUNT})},
    {0}};

static const struct field control[] = {
    {.name = "kind", .number = 1, .type = FIELD_WORD,
     .words = WORDS("CONTROL_SEQUENCE_START", "CONTROL_SEQUENCE_READY",
                                           "CONTROL_SEQUENCE_END", "CONTROL_SEQUENCE_CORRID")},
    {.name = "int32_false_true", .number = 2, .type = FIELD_INTEGER, .form = MANY},
    {.name = "fp32_false_true", .number = 3, .type = FIELD_FLOAT, .form = MANY},
    {.name = "data_type", .number = 4, .type = FIELD_WORD, .words = data_types},
    {.name = "bool_false_true", .number = 5, .type = FIELD_FLAG, .form = MANY},
    {0}};

static const struct field state[] = {
    {.name = "input_name", .number = 1, .type = FIELD_TEXT},
    {.name = "output_name", .number = 2, .type = FIELD_TEXT},
    {.name = "data_type", .number = 3, .type = FIELD_WORD, .words = data_types},
    {.name = "dims", .number = 4, .type = FIELD_INTEGER, .form = MANY},
    {.name = "initial_state", .number = 5, .type = FIELD_MESSAGE, .form = MANY, .message = MESSAGE(
        {.name = "data_type", .number = 1, .type = FIELD_WORD, .words = data_types},
        {.name = "dims", .number = 2, .type = FIELD_COUNT, .form = MANY},
        {.name = "zero_data", .number = 3, .type = FIELD_FLAG},
        {.name = "data_file", .number = 4, .type = FIELD_TEXT},
        {.name = "name", .number = 5, .type = FIELD_TEXT})},
    {0}};

static const struct field sequence_batching[] = {
    {.name = "max_sequence_idle_microseconds", .number = 1, .type = FIELD_COUNT},
    {.name = "control_input", .number = 2, .type = FIELD_MESSAGE, .form = MANY, .message = MESSAGE(
        {.name = "name", .number = 1, .type = FIELD_TEXT},
        {.name = "control", .number = 2, .type = FIELD_MESSAGE, .form = MANY, .message = control})},
    {.name = "state", .number = 5, .type = FIELD_MESSAGE, .form = MANY, .message = state},
    {0}};

static const struct field warmup[] = {
    {.name = "name", .number = 1, .type = FIELD_TEXT},
    {.name = "batch_size", .number = 2, .type = FIELD_COUNT},
    {.name = "inputs", .number = 3, .type = FIELD_MESSAGE, .form = BY_NAME, .message = MESSAGE(
        {.name = "data_type", .number = 1, .type = FIELD_WORD, .words = data_types},
        {.name = "dims", .number = 2, .type = FIELD_COUNT, .form = MANY},
        {.name = "zero_data", .number = 3, .type = FIELD_FLAG},
        {.name = "random_data", .number = 4, .type = FIELD_FLAG},
        {.name = "input_data_file", .number = 5, .type = FIELD_TEXT})},
    {.name = "count", .number = 4, .type = FIELD_COUNT},
    {0}};

const struct field model_config_schema[] = {
    {.name = "name", .number = 1, .type = FIELD_TEXT},
    {.name = "platform", .number = 2, .type = FIELD_TEXT},
    {.name = "version_policy", .number = 3, .type = FIELD_MESSAGE, .message = version_policy},
    {.name = "max_batch_size", .number = 4, .type = FIELD_COUNT},
    {.name = "input", .number = 5, .type = FIELD_MESSAGE, .form = MANY, .message = input},
    {.name = "output", .number = 6, .type = FIELD_MESSAGE, .form = MANY, .message = output},
    {.name = "default_model_filename", .number = 8, .type = FIELD_TEXT},
    {.name = "dynamic_batching", .number = 11, .type = FIELD_MESSAGE, .message = dynamic_batching},
    {.name = "sequence_batching", .number = 13, .type = FIELD_MESSAGE,
     .message = sequence_batching},
    {.name = "parameters", .number = 14, .type = FIELD_MESSAGE, .form = BY_NAME,
     .message = MESSAGE({.name = "string_value", .number = 1, .type = FIELD_TEXT})},
    {.name = "model_warmup", .number = 16, .type = FIELD_MESSAGE, .form = MANY, .message = warmup},
    {.name = "backend", .number = 17, .type = FIELD_TEXT},
    {0}};

const struct field config_reply_schema[] = {
    {.name = "config", .number = 1, .type = FIELD_MESSAGE, .message = model_config_schema},
    {0}};

const struct field server_metadata_schema[] = {
    {.name = "name", .number = 1, .type = FIELD_TEXT},
    {.name = "version", .number = 2, .type = FIELD_TEXT},
    {.name = "extensions", .number = 3, .type = FIELD_TEXT, .form = MANY},
    {0}};

static const struct field tensor_metadata[] = {
    {.name = "name", .number = 1, .type = FIELD_TEXT},
    {.name = "datatype", .number = 2, .type = FIELD_TEXT},
    {.name = "shape", .number = 3, .type = FIELD_INTEGER, .form = MANY},
    {0}};

const struct field model_metadata_schema[] = {
    {.name = "name", .number = 1, .type = FIELD_TEXT},
    {.name = "versions", .number = 2, .type = FIELD_TEXT, .form = MANY},
    {.name = "platform", .number = 3, .type = FIELD_TEXT},
    {.name = "inputs", .number = 4, .type = FIELD_MESSAGE, .form = MANY,
     .message = tensor_metadata},
    {.name = "outputs", .number = 5, .type = FIELD_MESSAGE, .form = MANY,
     .message = tensor_metadata},
    {0}};

static const struct field duration[] = {{.name = "count", .number = 1, .type = FIELD_COUNT},
    {.name = "ns", .number = 2, .type = FIELD_COUNT}, {0}};

const struct field statistics_schema[] = {
    {.name = "model_stats", .number = 1, .type = FIELD_MESSAGE, .form = MANY, .message = MESSAGE(
        {.name = "name", .number = 1, .type = FIELD_TEXT},
        {.name = "version", .number = 2, .type = FIELD_TEXT},
        {.name = "last_inference", .number = 3, .type = FIELD_COUNT},
        {.name = "inference_count", .number = 4, .type = FIELD_COUNT},
        {.name = "execution_count", .number = 5, .type = FIELD_COUNT},
        {.name = "inference_stats", .number = 6, .type = FIELD_MESSAGE, .message = MESSAGE(
            {.name = "success", .number = 1, .type = FIELD_MESSAGE, .message = duration},
            {.name = "fail", .number = 2, .type = FIELD_MESSAGE, .message = duration},
            {.name = "queue", .number = 3, .type = FIELD_MESSAGE, .message = duration},
            {.name = "compute_input", .number = 4, .type = FIELD_MESSAGE, .message = duration},
            {.name = "compute_infer", .number = 5, .type = FIELD_MESSAGE, .message = duration},
            {.name = "compute_output", .number = 6, .type = FIELD_MESSAGE, .message = duration})},
        {.name = "batch_stats", .number = 7, .type = FIELD_MESSAGE, .form = MANY,
         .message = MESSAGE(
            {.name = "batch_size", .number = 1, .type = FIELD_COUNT},
            {.name = "compute_infer", .number = 3, .type = FIELD_MESSAGE, .message = duration})})},
    {0}};

const struct field repository_index_schema[] = {
    {.name = "models", .number = 1, .type = FIELD_MESSAGE, .form = MANY, .message = MESSAGE(
        {.name = "name", .number = 1, .type = FIELD_TEXT},
        {.name = "version", .number = 2, .type = FIELD_TEXT},
        {.name = "state", .number = 3, .type = FIELD_TEXT},
        {.name = "reason", .number = 4, .type = FIELD_TEXT})},
    {0}};
/* clang-format on */
