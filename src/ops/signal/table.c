/* The signal family. */
#include "ops/table.h"

#define OPERATORS(ROW)

OP_FAMILY(signal);
