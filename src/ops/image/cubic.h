/* The cubic convolution kernel. */
#ifndef FRL_OPS_IMAGE_CUBIC_H
#define FRL_OPS_IMAGE_CUBIC_H

/* The weight of a sample `distance` >= 0 away. `slope` is the kernel's at distance 1. */
static inline double cubic_weight(double distance, double slope)
{
    if (distance <= 1)
        return ((slope + 2) * distance - (slope + 3)) * distance * distance + 1;
    return distance < 2 ? slope * (distance - 1) * (distance - 2) * (distance - 2) : 0;
}

#endif
