/* Building bounded strings, and keeping other people's text harmless. */
#ifndef FRL_BASE_TEXT_H
#define FRL_BASE_TEXT_H

#include "base/status.h"

/* Appends to the string in `buffer`, cutting what does not fit. */
void text_append(char *buffer, size_t capacity, const char *format, ...) FRL_PRINTF(3, 4);

/* Copies `text`, writing control characters and bad UTF-8 as \xNN. Cuts between characters. */
void text_escape(const char *text, char *out, size_t capacity);

/* Copies `text`, with *** for the password of each URL in it, and for the value of each of a URL's
 * parameters whose name suggests a secret. It cuts what does not fit. */
void text_hide_secrets(const char *text, char *out, size_t capacity);

/* The length of the valid UTF-8 character at `text`, or 0; its value goes to `code_point`. */
size_t utf8_decode(const char *text, size_t available, uint32_t *code_point);

/* Writes up to 4 bytes and returns how many; 0 if `code_point` is not a Unicode scalar. */
size_t utf8_encode(uint32_t code_point, char *out);

#endif
