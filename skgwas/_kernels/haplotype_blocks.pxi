# Gabriel's rule for haplotype blocks, from the likelihood of D' for each pair of unphased markers.
#
# `planes[j, g]` has a bit set for each sample with g copies at marker j.

cdef struct PercentInterval:
    int low, high


cdef inline double gamete_likelihood(const double* known, double unphased, double first, double second,
                                     double d) noexcept nogil:
    """The log-likelihood of disequilibrium `d`, at the allele frequencies `first` and `second`."""
    cdef double both = first * second + d
    cdef double only_first = max(first - both, 1e-10), only_second = max(second - both, 1e-10)
    cdef double neither = max(1 - first - second + both, 1e-10)
    both = max(both, 1e-10)
    return (known[0] * inline_log(neither) + known[1] * inline_log(only_second) + known[2] * inline_log(only_first)
            + known[3] * inline_log(both) + unphased * inline_log(both * neither + only_first * only_second))


cdef PercentInterval d_prime_interval(const uint64_t* one, const uint64_t* other, index n_words) noexcept nogil:
    """The 90% interval of D'. A pair that says nothing gets 0 to 100."""
    cdef double[9] table
    cdef double[4] known
    cdef double[104] curve
    cdef double total, first, second, slope, reach, peak = -INFINITY, tail
    cdef index cell, word, count
    cdef int step, low = 0, high = 100
    for cell in range(9):
        count = 0
        for word in range(n_words):
            count += count_ones(one[cell // 3 * n_words + word] & other[cell % 3 * n_words + word])
        table[cell] = count
    known[0], known[1] = 2 * table[0] + table[1] + table[3], 2 * table[2] + table[1] + table[5]
    known[2], known[3] = 2 * table[6] + table[3] + table[7], 2 * table[8] + table[5] + table[7]
    total = known[0] + known[1] + known[2] + known[3] + 2 * table[4]
    first, second = (known[2] + known[3] + table[4]) / total, (known[1] + known[3] + table[4]) / total
    if not (0 < first < 1 and 0 < second < 1):
        return PercentInterval(0, 100)
    # The sign of D is that of the likelihood's slope at equilibrium. If that is flat, the minor alleles repel.
    slope = known[0] * known[3] - known[1] * known[2] + table[4] / 2 * (known[0] + known[3] - known[1] - known[2])
    if slope > 0 or (slope == 0 and (first > 0.5) != (second > 0.5)):
        reach = min(first * (1 - second), (1 - first) * second) / 100
    else:
        reach = -min(first * second, (1 - first) * (1 - second)) / 100
    for step in range(104):
        curve[step] = gamete_likelihood(known, table[4], first, second, step * reach)
    for step in range(101):
        peak = max(peak, curve[step])
    for step in range(104):
        curve[step] = odds_against(peak - curve[step])
    total = 0
    for step in range(101):
        total += curve[step]
    tail = curve[0]
    while tail <= 0.05 * total:
        low += 1
        tail += curve[low]
    tail = curve[100]
    while tail <= 0.05 * total:
        high -= 1
        tail += curve[high]
    return PercentInterval(low - 1, high + 1)


def mark_block_candidates(const uint64_t[:, :, ::1] planes, const int64_t[::1] positions, const int64_t[::1] starts,
                          uint8_t[::1] out):
    """Mark the runs of markers that could be blocks. `out[starts[i] + k]` is the run from i to i + k + 1."""
    # For the run from the current marker to each later one: its pairs in strong LD, those that
    # are strong enough for a run of three or four, and those that show recombination.
    cdef int64_t[:, ::1] pairs = np.zeros((planes.shape[0], 3), dtype=np.int64)
    cdef int64_t strong, fair, recombined, support, span
    cdef PercentInterval interval
    cdef index first, last, size
    cdef bint tight
    with nogil:
        for first in range(planes.shape[0] - 1, -1, -1):
            strong = fair = recombined = 0
            for last in range(first + 1, first + 1 + starts[first + 1] - starts[first]):
                interval = d_prime_interval(&planes[first, 0, 0], &planes[last, 0, 0], planes.shape[2])
                tight = interval.high >= 98
                strong += tight and interval.low > 70
                fair += tight and interval.low > 50
                recombined += interval.high < 90
                pairs[last, 0] += strong
                pairs[last, 1] += fair
                pairs[last, 2] += recombined
                size, span = last - first + 1, positions[last] - positions[first]
                if not tight or interval.low < 70 or (size < 4 and span > 10000 * size):
                    continue
                support = interval.low > 80 if size == 2 else pairs[last, 1] if size < 5 else pairs[last, 0]
                out[starts[first] + size - 2] = (
                    support + pairs[last, 2] >= min(size * (size - 1) // 2, 6) and support > 19 * pairs[last, 2])
