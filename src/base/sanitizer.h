/* Showing AddressSanitizer the bounds of memory that the library divides up itself. */
#ifndef FRL_BASE_SANITIZER_H
#define FRL_BASE_SANITIZER_H

#if defined(__SANITIZE_ADDRESS__)
#define FRL_ASAN 1
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define FRL_ASAN 1
#endif
#endif

#ifdef FRL_ASAN
#include <sanitizer/asan_interface.h>
#define POISON(address, bytes) __asan_poison_memory_region(address, bytes)
#define UNPOISON(address, bytes) __asan_unpoison_memory_region(address, bytes)
#else
#define FRL_ASAN 0
#define POISON(address, bytes) ((void)(address), (void)(bytes))
#define UNPOISON(address, bytes) ((void)(address), (void)(bytes))
#endif

#endif
