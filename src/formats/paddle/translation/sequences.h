/* Sequences' offsets, for the translations that take or give them. */
#ifndef FRL_FORMATS_PADDLE_TRANSLATION_SEQUENCES_H
#define FRL_FORMATS_PADDLE_TRANSLATION_SEQUENCES_H

#include "formats/paddle/translation/translation.h"

/* Defines SequenceRows' results under their own names. `data` may be "". */
void name_rows(struct translator *t, const char *offsets, const char *data);

/* The same for sequences of those lengths, whose offsets become `bounds`. */
void name_rows_of_lengths(struct translator *t, const char *lengths, const char *data);

/* Makes `name` the result that the table calls @lod. */
void give_offsets(struct translator *t, const char *name);

#endif
