/* A slice's bounds, for the translations that read or write one. */
#ifndef FRL_FORMATS_PADDLE_TRANSLATION_MOVEMENT_H
#define FRL_FORMATS_PADDLE_TRANSLATION_MOVEMENT_H

#include "formats/paddle/translation/translation.h"

/* Defines a slice's `starts`, `ends`, `axes` and `steps`. */
void name_slice(struct translator *t, const char *step_names);

#endif
