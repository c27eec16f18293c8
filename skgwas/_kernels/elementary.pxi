# Arithmetic that the region kernels share: small symmetric systems, and an exp and a log that vectorise.


cdef inline double inline_exp(double x) noexcept nogil:
    """exp(x) to about 1e-14, for |x| under 700."""
    # Adding 1.5 * 2^52 rounds to a whole number, and leaves that number in the lowest bits.
    cdef double shifted = x * 1.4426950408889634 + 6755399441055744.0
    cdef double r = x - (shifted - 6755399441055744.0) * 0.6931471805599453, scale
    cdef double high = 1. / 720 + r * (1. / 5040 + r * (
        1. / 40320 + r * (1. / 362880 + r * (1. / 3628800 + r * (1. / 39916800)))))
    cdef uint64_t word
    memcpy(&word, &shifted, 8)
    word = (word + 1023) << 52
    memcpy(&scale, &word, 8)
    return scale * (1 + r * (1 + r * (0.5 + r * (1. / 6 + r * (1. / 24 + r * (1. / 120 + r * high))))))


cdef inline double inline_log(double x) noexcept nogil:
    """log(x) to about 1e-12, for a positive normal number."""
    cdef uint64_t word, power
    cdef double mantissa, exponent, s, square
    memcpy(&word, &x, 8)
    # The offset puts the mantissa between the square roots of a half and of two.
    power = (word + <uint64_t>0x00095f619980c433) >> 52
    word -= (power - 1023) << 52
    power |= <uint64_t>0x4330000000000000
    memcpy(&mantissa, &word, 8)
    memcpy(&exponent, &power, 8)
    s = (mantissa - 1) / (mantissa + 1)
    square = s * s
    return (exponent - 4503599627371519.0) * 0.6931471805599453 + 2 * s * (1 + square * (1. / 3 + square * (
        1. / 5 + square * (1. / 7 + square * (1. / 9 + square * (1. / 11 + square * (1. / 13)))))))


cdef inline void factor_symmetric(double* matrix, index size, double* inverse_pivots) noexcept nogil:
    """Eliminate in place, reading the upper triangle. A term that follows from earlier ones gets 0."""
    cdef index i, j
    for i in range(size):
        inverse_pivots[i] = 1e-11 * matrix[i * size + i]
    for i in range(size):
        if not matrix[i * size + i] > inverse_pivots[i]:
            inverse_pivots[i] = 0
            continue
        inverse_pivots[i] = 1 / matrix[i * size + i]
        for j in range(i + 1, size):
            add_multiple(matrix + j * size + j, matrix + i * size + j, -matrix[i * size + j] * inverse_pivots[i],
                         size - j)


cdef inline void solve_factored(const double* matrix, index size, const double* inverse_pivots,
                                double* vector) noexcept nogil:
    cdef index i, j
    cdef double value
    for i in range(size):
        add_multiple(vector + i + 1, matrix + i * size + i + 1, -vector[i] * inverse_pivots[i], size - i - 1)
    for i in range(size - 1, -1, -1):
        value = vector[i] * inverse_pivots[i]
        vector[i] = value
        for j in range(i):
            vector[j] -= matrix[j * size + i] * value
