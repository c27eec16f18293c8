# Declarations shared by every kernel. setup.py joins the .pxi files, this one first.
#
# Packed calls are PLINK's layout: one row of bytes per marker, four samples per byte, lowest bits
# first. The codes 0, 1, 2, 3 mean two copies, missing, one copy and none. Bits past the last sample
# may hold anything. `columns` lists the markers to work on, and outputs follow its order.

cimport cython
from libc.math cimport INFINITY, NAN, erfc, exp, fabs, log, sqrt
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy, memset

from math import prod

import numpy as np

cdef extern from "simd.h" nogil:
    ctypedef struct bits:
        pass
    enum:
        BITS_WORDS
        TALLY_LIMIT
    bits bits_load(const void* source)
    void bits_store(void* target, bits a)
    bits bits_repeat(uint64_t word)
    bits bits_and(bits a, bits b)
    bits bits_and_xor(bits a, bits b, bits c)
    bits bits_tally(bits tally, bits a)
    bits bits_flush(bits total, bits tally)
    bits bits_add_floats(bits a, bits b)
    bits bits_add_doubles(bits a, bits b)
    int count_ones(uint64_t word)
    int processor_level()
    void prefetch(const void* address)

cdef extern from *:
    """
    #define EVEN_BITS 0x5555555555555555u
    #define EVEN_PAIRS 0x3333333333333333u
    #define EVEN_NIBBLES 0x0f0f0f0f0f0f0f0fu
    """
    const uint64_t EVEN_BITS, EVEN_PAIRS, EVEN_NIBBLES

ctypedef Py_ssize_t index

ctypedef fused real:
    float
    double

cdef enum:
    WORD_SAMPLES = 32
    DOT_LANES = 32


def supported_level():
    """How many of the faster instruction sets this processor can run."""
    return processor_level()


def aligned_zeros(shape, dtype):
    """Zeros that start on a cache line, so that no vector load straddles two."""
    size = prod(shape if isinstance(shape, tuple) else (shape,)) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, dtype=np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start:start + size].view(dtype).reshape(shape)


cdef inline index word_count(index n_samples) noexcept nogil:
    return (n_samples + WORD_SAMPLES - 1) // WORD_SAMPLES


cdef inline uint64_t load_calls(const uint8_t* marker, index word, index n_samples) noexcept nogil:
    """The codes of 32 samples. Those past the last sample read as no copies."""
    cdef uint64_t calls = 0
    cdef index byte, left = n_samples - word * WORD_SAMPLES
    if left >= WORD_SAMPLES:
        memcpy(&calls, marker + 8 * word, 8)
        return calls
    for byte in range((left + 3) >> 2):
        calls |= <uint64_t>marker[8 * word + byte] << (8 * byte)
    return calls | (~<uint64_t>0 << (2 * left))


cdef inline uint64_t missing_bits(uint64_t calls) noexcept nogil:
    return calls & ~(calls >> 1) & EVEN_BITS


cdef inline double dot(const double* a, const double* b, index size) noexcept nogil:
    # Separate partial sums let the compiler vectorise without reordering any addition.
    cdef double[DOT_LANES] partial
    cdef double total = 0
    cdef index i, lane, whole = size - size % DOT_LANES
    for lane in range(DOT_LANES):
        partial[lane] = 0
    for i in range(whole // DOT_LANES):
        for lane in range(DOT_LANES):
            partial[lane] += a[i * DOT_LANES + lane] * b[i * DOT_LANES + lane]
    for i in range(whole, size):
        partial[i - whole] += a[i] * b[i]
    for lane in range(8):
        partial[lane] = (partial[lane] + partial[lane + 8]) + (partial[lane + 16] + partial[lane + 24])
    for lane in range(8):
        total += partial[lane]
    return total


cdef inline void add_multiple(double* target, const double* source, double factor, index size) noexcept nogil:
    cdef index i
    for i in range(size):
        target[i] += factor * source[i]


cdef inline void add_rows(real* target, const real* table, size_t width, const int32_t* rows,
                          index n_rows) noexcept nogil:
    """Add the listed `rows` of `table` to `target`. `width` is a constant: whole cache lines, four at most."""
    cdef bits[32] total
    cdef size_t part, step = sizeof(bits) // sizeof(real)
    cdef const real* row
    cdef index k
    for part in range(width // step):
        total[part] = bits_load(target + part * step)
    for k in range(n_rows):
        row = table + rows[k] * width
        for part in range(width // step):
            if real is float:
                total[part] = bits_add_floats(total[part], bits_load(row + part * step))
            else:
                total[part] = bits_add_doubles(total[part], bits_load(row + part * step))
    for part in range(width // step):
        bits_store(target + part * step, total[part])


cdef inline double log_normal_tail(double z) noexcept nogil:
    """log P(Z > z), without underflow."""
    cdef double inverse = 1 / (z * z)
    if z < 30:
        return log(0.5 * erfc(z * 0.7071067811865476))
    return -0.5 * z * z - log(z * 2.5066282746310002 / (1 - inverse * (1 - 3 * inverse * (1 - 5 * inverse))))
