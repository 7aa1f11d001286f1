/* Version 2 of Ascend's media interface on Ferrule, which does its work in software. Any call may
 * come from any thread. What is covered is in docs/drop-ins/ascend-media.md. */
#ifndef FERRULE_COMPAT_ACL_HI_DVPP_H
#define FERRULE_COMPAT_ACL_HI_DVPP_H

#include "hi_dvpp_common.h"
#include "hi_dvpp_pngd.h"
#include "hi_dvpp_sys.h"
#include "hi_dvpp_type.h"
#include "hi_dvpp_vdec.h"
#include "hi_dvpp_venc.h"
#include "hi_dvpp_vpc.h"

#endif
