#include "base/pages.h"

#include <string.h>

#ifdef __SSE2__
#include <emmintrin.h>

/* Prefetchers follow one stream in each page, so reading several pages at once keeps more loads in flight. */
enum { LINE_BYTES = 64, PAGE_BYTES = 4096, BLOCK_BYTES = 8 * PAGE_BYTES, SHORT_BYTES = 2 * BLOCK_BYTES };

static void stream_block(char *to, const char *from) {
    for (int line = 0; line < PAGE_BYTES; line += LINE_BYTES)
        for (int at = line; at < BLOCK_BYTES; at += PAGE_BYTES) {
            __builtin_prefetch(from + at + BLOCK_BYTES, 0, 2);
            for (int part = 0; part < LINE_BYTES / (int)sizeof(__m128i); part++)
                _mm_stream_si128((__m128i *)(to + at) + part,
                                 _mm_loadu_si128((const __m128i *)(from + at) + part));
        }
}

void mgs_copy_streaming(void *to, const void *from, int64_t bytes) {
    int64_t done = 0;
    if (bytes >= SHORT_BYTES) {
        done = (int64_t)(-(uintptr_t)to % LINE_BYTES);
        memcpy(to, from, (size_t)done);
        for (; done + BLOCK_BYTES <= bytes; done += BLOCK_BYTES)
            stream_block((char *)to + done, (const char *)from + done);
        _mm_sfence();
    }
    memcpy((char *)to + done, (const char *)from + done, (size_t)(bytes - done));
}
#else
void mgs_copy_streaming(void *to, const void *from, int64_t bytes) {
    memcpy(to, from, (size_t)bytes);
}
#endif
