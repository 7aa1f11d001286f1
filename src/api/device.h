/* Devices behind their handles. */
#ifndef FRL_API_DEVICE_H
#define FRL_API_DEVICE_H

#include "program/device.h"

/* A reference. Id 0 gives the default device, which exists only while something needs it. */
frl_status device_retain(frl_device handle, struct device **out);

/* The same, but NULL if the default device does not exist: making it takes some 60 us. */
frl_status device_retain_existing(frl_device handle, struct device **out);

#endif
