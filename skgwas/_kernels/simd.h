/* Vector primitives that compilers do not derive from plain loops, one version per instruction set.
 *
 * `bits` holds BITS_WORDS 64-bit words. `bits_tally` adds each word's population count to a
 * tally, which must go through `bits_flush` at least every TALLY_LIMIT additions.
 * `bits_add_floats` and `bits_add_doubles` read the same bits as numbers.
 */
#ifndef SKGWAS_SIMD_H
#define SKGWAS_SIMD_H
#include <stdint.h>
#include <string.h>

#define TALLY_LIMIT 31

#if defined(__AVX512VPOPCNTDQ__)
#include <immintrin.h>
#define BITS_WORDS 8
typedef __m512i bits;
#define bits_load(p) _mm512_loadu_si512(p)
#define bits_store(p, a) _mm512_storeu_si512(p, a)
#define bits_repeat(word) _mm512_set1_epi64(word)
#define bits_and(a, b) _mm512_and_si512(a, b)
#define bits_and_xor(a, b, c) _mm512_ternarylogic_epi64(b, c, a, 0x28)
#define bits_tally(tally, a) _mm512_add_epi64(tally, _mm512_popcnt_epi64(a))
#define bits_flush(total, tally) _mm512_add_epi64(total, tally)
#define bits_add_floats(a, b) ((bits)_mm512_add_ps((__m512)(a), (__m512)(b)))
#define bits_add_doubles(a, b) ((bits)_mm512_add_pd((__m512d)(a), (__m512d)(b)))

#elif defined(__AVX2__)
#include <immintrin.h>
#define BITS_WORDS 4
typedef __m256i bits;
#define bits_load(p) _mm256_loadu_si256((const __m256i *)(p))
#define bits_store(p, a) _mm256_storeu_si256((__m256i *)(p), a)
#define bits_repeat(word) _mm256_set1_epi64x(word)
#define bits_and(a, b) _mm256_and_si256(a, b)
#define bits_and_xor(a, b, c) _mm256_and_si256(a, _mm256_xor_si256(b, c))
#define bits_flush(total, tally) _mm256_add_epi64(total, _mm256_sad_epu8(tally, _mm256_setzero_si256()))
#define bits_add_floats(a, b) ((bits)_mm256_add_ps((__m256)(a), (__m256)(b)))
#define bits_add_doubles(a, b) ((bits)_mm256_add_pd((__m256d)(a), (__m256d)(b)))
static inline bits bits_tally(bits tally, bits a) {
    const bits ones = _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4));
    const bits nibble = _mm256_set1_epi8(15);
    bits low = _mm256_shuffle_epi8(ones, _mm256_and_si256(a, nibble));
    bits high = _mm256_shuffle_epi8(ones, _mm256_and_si256(_mm256_srli_epi16(a, 4), nibble));
    return _mm256_add_epi8(tally, _mm256_add_epi8(low, high));
}

#else
#define BITS_WORDS 1
typedef uint64_t bits;
typedef union { bits word; float floats[2]; double number; } bits_as_numbers;
static inline bits bits_load(const void *p) { bits a; memcpy(&a, p, 8); return a; }
static inline void bits_store(void *p, bits a) { memcpy(p, &a, 8); }
static inline bits bits_add_floats(bits a, bits b) {
    bits_as_numbers x = {a}, y = {b};
    x.floats[0] += y.floats[0];
    x.floats[1] += y.floats[1];
    return x.word;
}
static inline bits bits_add_doubles(bits a, bits b) {
    bits_as_numbers x = {a}, y = {b};
    x.number += y.number;
    return x.word;
}
#define bits_repeat(word) ((uint64_t)(word))
#define bits_and(a, b) ((a) & (b))
#define bits_and_xor(a, b, c) ((a) & ((b) ^ (c)))
#define bits_tally(tally, a) ((tally) + count_ones(a))
#define bits_flush(total, tally) ((total) + (tally))
#endif

static inline int count_ones(uint64_t word) {
#if defined(__POPCNT__) || defined(__aarch64__)
    return __builtin_popcountll(word);
#else
    word -= (word >> 1) & 0x5555555555555555u;
    word = (word & 0x3333333333333333u) + ((word >> 2) & 0x3333333333333333u);
    return (int)((((word + (word >> 4)) & 0x0f0f0f0f0f0f0f0fu) * 0x0101010101010101u) >> 56);
#endif
}

#if defined(__GNUC__)
#define prefetch(address) __builtin_prefetch(address)
#else
#define prefetch(address) ((void)0)
#endif

/* 0: baseline, 1: AVX2, 2: AVX-512 with vector population counts. */
static inline int processor_level(void) {
#if defined(__x86_64__) && defined(__GNUC__)
    if (!(__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2")))
        return 0;
    return 1 + (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vpopcntdq"));
#else
    return 0;
#endif
}
#endif
