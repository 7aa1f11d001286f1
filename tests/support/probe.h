/* What libferrule_probed.so, the library as built for tests, exports beside the public interface.
 */
#ifndef TESTS_SUPPORT_PROBE_H
#define TESTS_SUPPORT_PROBE_H

#include <ferrule/ferrule.h>

#include "base/fault.h"

FRL_API int64_t probe_live_blocks(void);
FRL_API int64_t probe_live_handles(void);
FRL_API void probe_arm(enum fault_kind kind, int64_t skip, bool persistent);
FRL_API bool probe_disarm(void);

#endif
