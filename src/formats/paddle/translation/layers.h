/* Moving an image's channels, for the translations of layers. */
#ifndef FRL_FORMATS_PADDLE_TRANSLATION_LAYERS_H
#define FRL_FORMATS_PADDLE_TRANSLATION_LAYERS_H

#include "formats/paddle/translation/translation.h"

/* Brings the slot to channels first as `x`; and gives `y` as the result in the slot's own order. */
void channels_first(struct translator *t, const char *slot);
void give_in_own_order(struct translator *t, const char *slot);

#endif
