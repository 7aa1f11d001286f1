/* The calls that prepare or tune the vendor's compiler, which has no counterpart here. */
#include <acl/acl_op_compiler.h>
#include <aclnn/aclnn_base.h>
#include <string.h>

#include "compat/acl/base/errors.h"

enum {
    OPTION_CAPACITY = 1024
};

/* Under the lock of its address. */
static char options[ACL_OP_DEBUG_OPTION + 1][OPTION_CAPACITY];

static aclError check_option(aclCompileOpt option)
{
    ACL_CHECK((size_t)option < COUNT_OF(options), ACL_ERROR_INVALID_PARAM,
              "there is no compiler option %d", option);
    return ACL_SUCCESS;
}

aclError aclSetCompileopt(aclCompileOpt opt, const char *value)
{
    ACL_TRY(check_option(opt));
    ACL_REQUIRE(value);
    ACL_CHECK(strlen(value) < OPTION_CAPACITY, ACL_ERROR_INVALID_PARAM,
              "an option has at most %d bytes", OPTION_CAPACITY - 1);
    LOCK_SCOPE(options);
    memcpy(options[opt], value, strlen(value) + 1);
    return ACL_SUCCESS;
}

size_t aclGetCompileoptSize(aclCompileOpt opt)
{
    if (check_option(opt))
        return 0;
    LOCK_SCOPE(options);
    return *options[opt] ? strlen(options[opt]) + 1 : 0;
}

aclError aclGetCompileopt(aclCompileOpt opt, char *value, size_t length)
{
    ACL_TRY(check_option(opt));
    ACL_REQUIRE(value);
    LOCK_SCOPE(options);
    const size_t size = strlen(options[opt]) + 1;

    ACL_CHECK(size > 1, ACL_ERROR_API_NOT_SUPPORT, "the compiler option %d is not set", opt);
    ACL_CHECK(size <= length, ACL_ERROR_INVALID_PARAM, "the option takes %zu bytes, not %zu", size,
              length);
    memcpy(value, options[opt], size);
    return ACL_SUCCESS;
}

aclError aclopSetCompileFlag(aclOpCompileFlag flag)
{
    ACL_CHECK((unsigned)flag <= ACL_OP_COMPILE_FUZZ, ACL_ERROR_INVALID_PARAM,
              "there is no compiler flag %d", flag);
    return ACL_SUCCESS;
}

aclError aclopSetModelDir(const char *modelDir)
{
    ACL_REQUIRE(modelDir);
    return ACL_SUCCESS;
}

aclError aclopLoad(const void *model, size_t modelSize)
{
    ACL_CHECK(model && modelSize, ACL_ERROR_INVALID_PARAM, "aclopLoad: the model is NULL or empty");
    return ACL_SUCCESS;
}

aclError aclopSetMaxOpQueueNum(uint64_t maxOpNum)
{
    ACL_CHECK(maxOpNum, ACL_ERROR_INVALID_PARAM, "aclopSetMaxOpQueueNum: the number is 0");
    return ACL_SUCCESS;
}

aclnnStatus aclnnInit(const char *configPath)
{
    return ACLNN_SUCCESS;
}

aclnnStatus aclnnFinalize(void)
{
    return ACLNN_SUCCESS;
}
