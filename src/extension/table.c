/* The core's side of the table. */
#include "extension/table.h"

#define ADDRESS(name) .name = (name),
#define FUNCTION_ADDRESS(result, name, parameters, arguments) ADDRESS(name)

const struct extension_table EXTENSION_TABLE = {EXTENSION_FUNCTIONS(FUNCTION_ADDRESS)
                                                    EXTENSION_PRINTERS(ADDRESS)};
