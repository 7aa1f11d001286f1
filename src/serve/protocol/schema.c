/* The names and numbers of Triton's messages. */
#include "serve/protocol/schema.h"

#define MESSAGE(...) ((const struct field[]){__VA_ARGS__ __VA_OPT__(, ){0}})
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* clang-format off */
static const char *const data_types[] = {
    "TYPE_INVALID", "TYPE_BOOL", "TYPE_UINT8", "TYPE_UINT16", "TYPE_UINT32", "TYPE_UINT64",
    "TYPE_INT8", "TYPE_INT16", "TYPE_INT32", "TYPE_INT64", "TYPE_FP16", "TYPE_FP32", "TYPE_FP64",
    "TYPE_STRING", "TYPE_BF16", NULL};

static const struct field reshape[] = {{"shape", 1, FIELD_INTEGER, MANY}, {0}};

static const struct field input[] = {
    {"name", 1, FIELD_TEXT},
    {"data_type", 2, FIELD_WORD, .words = data_types},
    {"format", 3, FIELD_WORD, .words = WORDS("FORMAT_NONE", "FORMAT_NHWC", "FORMAT_NCHW")},
    {"dims", 4, FIELD_INTEGER, MANY},
    {"reshape", 5, FIELD_MESSAGE, ONE, reshape},
    {"optional", 8, FIELD_FLAG},
    {0}};

static const struct field output[] = {
    {"name", 1, FIELD_TEXT},
    {"data_type", 2, FIELD_WORD, .words = data_types},
    {"dims", 3, FIELD_INTEGER, MANY},
    {"label_filename", 4, FIELD_TEXT},
    {"reshape", 5, FIELD_MESSAGE, ONE, reshape},
    {0}};

static const struct field version_policy[] = {
    {"latest", 1, FIELD_MESSAGE, ONE, MESSAGE({"num_versions", 1, FIELD_COUNT})},
    {"all", 2, FIELD_MESSAGE, ONE, MESSAGE()},
    {"specific", 3, FIELD_MESSAGE, ONE, MESSAGE({"versions", 1, FIELD_COUNT, MANY})},
    {0}};

static const struct field dynamic_batching[] = {
    {"preferred_batch_size", 1, FIELD_COUNT, MANY},
    {"max_queue_delay_microseconds", 2, FIELD_COUNT},
    {"default_queue_policy", 6, FIELD_MESSAGE, ONE, MESSAGE(
        {"timeout_action", 1, FIELD_WORD, .words = WORDS("REJECT", "DELAY")},
        {"default_timeout_microseconds", 2, FIELD_COUNT},
        {"max_queue_size", 4, FIELD_COUNT})},
    {0}};

static const struct field control[] = {
    {"kind", 1, FIELD_WORD, .words = WORDS("CONTROL_SEQUENCE_START", "CONTROL_SEQUENCE_READY",
                                           "CONTROL_SEQUENCE_END", "CONTROL_SEQUENCE_CORRID")},
    {"int32_false_true", 2, FIELD_INTEGER, MANY},
    {"fp32_false_true", 3, FIELD_FLOAT, MANY},
    {"data_type", 4, FIELD_WORD, .words = data_types},
    {"bool_false_true", 5, FIELD_FLAG, MANY},
    {0}};

static const struct field state[] = {
    {"input_name", 1, FIELD_TEXT},
    {"output_name", 2, FIELD_TEXT},
    {"data_type", 3, FIELD_WORD, .words = data_types},
    {"dims", 4, FIELD_INTEGER, MANY},
    {"initial_state", 5, FIELD_MESSAGE, MANY, MESSAGE(
        {"data_type", 1, FIELD_WORD, .words = data_types},
        {"dims", 2, FIELD_COUNT, MANY},
        {"zero_data", 3, FIELD_FLAG},
        {"data_file", 4, FIELD_TEXT},
        {"name", 5, FIELD_TEXT})},
    {0}};

static const struct field sequence_batching[] = {
    {"max_sequence_idle_microseconds", 1, FIELD_COUNT},
    {"control_input", 2, FIELD_MESSAGE, MANY, MESSAGE(
        {"name", 1, FIELD_TEXT},
        {"control", 2, FIELD_MESSAGE, MANY, control})},
    {"state", 5, FIELD_MESSAGE, MANY, state},
    {0}};

static const struct field warmup[] = {
    {"name", 1, FIELD_TEXT},
    {"batch_size", 2, FIELD_COUNT},
    {"inputs", 3, FIELD_MESSAGE, BY_NAME, MESSAGE(
        {"data_type", 1, FIELD_WORD, .words = data_types},
        {"dims", 2, FIELD_COUNT, MANY},
        {"zero_data", 3, FIELD_FLAG},
        {"random_data", 4, FIELD_FLAG},
        {"input_data_file", 5, FIELD_TEXT})},
    {"count", 4, FIELD_COUNT},
    {0}};

const struct field model_config_schema[] = {
    {"name", 1, FIELD_TEXT},
    {"platform", 2, FIELD_TEXT},
    {"version_policy", 3, FIELD_MESSAGE, ONE, version_policy},
    {"max_batch_size", 4, FIELD_COUNT},
    {"input", 5, FIELD_MESSAGE, MANY, input},
    {"output", 6, FIELD_MESSAGE, MANY, output},
    {"default_model_filename", 8, FIELD_TEXT},
    {"dynamic_batching", 11, FIELD_MESSAGE, ONE, dynamic_batching},
    {"sequence_batching", 13, FIELD_MESSAGE, ONE, sequence_batching},
    {"parameters", 14, FIELD_MESSAGE, BY_NAME, MESSAGE({"string_value", 1, FIELD_TEXT})},
    {"model_warmup", 16, FIELD_MESSAGE, MANY, warmup},
    {"backend", 17, FIELD_TEXT},
    {0}};

const struct field config_reply_schema[] = {
    {"config", 1, FIELD_MESSAGE, ONE, model_config_schema},
    {0}};

const struct field server_metadata_schema[] = {
    {"name", 1, FIELD_TEXT},
    {"version", 2, FIELD_TEXT},
    {"extensions", 3, FIELD_TEXT, MANY},
    {0}};

static const struct field tensor_metadata[] = {
    {"name", 1, FIELD_TEXT},
    {"datatype", 2, FIELD_TEXT},
    {"shape", 3, FIELD_INTEGER, MANY},
    {0}};

const struct field model_metadata_schema[] = {
    {"name", 1, FIELD_TEXT},
    {"versions", 2, FIELD_TEXT, MANY},
    {"platform", 3, FIELD_TEXT},
    {"inputs", 4, FIELD_MESSAGE, MANY, tensor_metadata},
    {"outputs", 5, FIELD_MESSAGE, MANY, tensor_metadata},
    {0}};

static const struct field duration[] = {{"count", 1, FIELD_COUNT}, {"ns", 2, FIELD_COUNT}, {0}};

const struct field statistics_schema[] = {
    {"model_stats", 1, FIELD_MESSAGE, MANY, MESSAGE(
        {"name", 1, FIELD_TEXT},
        {"version", 2, FIELD_TEXT},
        {"last_inference", 3, FIELD_COUNT},
        {"inference_count", 4, FIELD_COUNT},
        {"execution_count", 5, FIELD_COUNT},
        {"inference_stats", 6, FIELD_MESSAGE, ONE, MESSAGE(
            {"success", 1, FIELD_MESSAGE, ONE, duration},
            {"fail", 2, FIELD_MESSAGE, ONE, duration},
            {"queue", 3, FIELD_MESSAGE, ONE, duration},
            {"compute_input", 4, FIELD_MESSAGE, ONE, duration},
            {"compute_infer", 5, FIELD_MESSAGE, ONE, duration},
            {"compute_output", 6, FIELD_MESSAGE, ONE, duration})},
        {"batch_stats", 7, FIELD_MESSAGE, MANY, MESSAGE(
            {"batch_size", 1, FIELD_COUNT},
            {"compute_infer", 3, FIELD_MESSAGE, ONE, duration})})},
    {0}};

const struct field repository_index_schema[] = {
    {"models", 1, FIELD_MESSAGE, MANY, MESSAGE(
        {"name", 1, FIELD_TEXT},
        {"version", 2, FIELD_TEXT},
        {"state", 3, FIELD_TEXT},
        {"reason", 4, FIELD_TEXT})},
    {0}};
/* clang-format on */
