/* The vendor has a header for each operator. */
#include "aclnn_operators.h"
