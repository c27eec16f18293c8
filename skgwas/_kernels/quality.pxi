# Quality control: the Hardy-Weinberg test, pruning by LD, and the counts that KING needs for missing calls.

ctypedef fused pruning_cell:
    uint64_t
    double


cdef inline double hardy_weinberg_p(double hets, double first, double second) noexcept nogil:
    """Sum the chances of the tables with these allele counts, relative to the observed table's."""
    cdef double total = 1, tail = 1, chance, h, a, b
    cdef int step
    for step in range(-1, 2, 2):
        chance, h, a, b = 1, hets, first, second
        while chance > 1e-18 and (h >= 2 if step < 0 else min(a, b) >= 1):
            chance *= h * (h - 1) / (4 * (a + 1) * (b + 1)) if step < 0 else 4 * a * b / ((h + 2) * (h + 1))
            h, a, b = h + 2 * step, a - step, b - step
            total += chance
            tail += chance if chance < 1 + 1e-11 else 0
            if total > 1e290:
                return 0
    return tail / total


def hardy_weinberg_tests(const int32_t[:, ::1] counts, double[::1] out):
    """The exact test's p-value, for rows that count the samples with 0, 1 and 2 copies."""
    cdef index j
    with nogil:
        for j in range(counts.shape[0]):
            out[j] = hardy_weinberg_p(counts[j, 1], counts[j, 0], counts[j, 2])


def fill_marker_planes(const uint8_t[:, ::1] packed, const index[::1] columns, index n_samples,
                       uint64_t[:, :, ::1] planes):
    """Write three bits for each sample, in any fixed order: homozygous, with no copy, and called."""
    cdef index j, word, n_words = word_count(n_samples)
    cdef uint64_t first, second, low, high
    cdef uint64_t last = ~<uint64_t>0 >> (2 * (-n_samples & 31))
    with nogil:
        for j in range(columns.shape[0]):
            for word in range((n_words + 1) // 2):
                first, second = load_calls(&packed[columns[j], 0], 2 * word, n_samples), EVEN_BITS
                if 2 * word + 1 == n_words:
                    first = first & last | EVEN_BITS & ~last
                else:
                    second = load_calls(&packed[columns[j], 0], 2 * word + 1, n_samples)
                    if 2 * word + 2 == n_words:
                        second = second & last | EVEN_BITS & ~last
                low = first & EVEN_BITS | (second & EVEN_BITS) << 1
                high = (first >> 1) & EVEN_BITS | second & ~EVEN_BITS
                planes[j, 0, word], planes[j, 1, word], planes[j, 2, word] = ~(low ^ high), low & high, high | ~low


cdef inline bint linked_by_sums(double n, double x, double y, double xx, double yy, double xy,
                                double limit) noexcept nogil:
    cdef double covariance = n * xy - x * y
    return covariance * covariance > limit * (n * xx - x * x) * (n * yy - y * y)


cdef inline int64_t count_shared(const uint64_t* a, const uint64_t* b, index size) noexcept nogil:
    cdef int64_t total = 0
    cdef index word
    for word in range(size):
        total += <int64_t>count_ones(a[word] & b[word])
    return total


cdef inline int64_t sum_plane_products(const uint64_t* a, const uint64_t* b, index size) noexcept nogil:
    """The sum of products of (copies - 1). `size` is a multiple of eight."""
    cdef bits shared, both, opposite, zero = bits_repeat(0)
    cdef bits both_total = zero, opposite_total = zero
    cdef uint64_t[8] both_out, opposite_out
    cdef int64_t total = 0
    cdef index word = 0, stop
    while word < size:
        both = opposite = zero
        stop = min(word + <index>TALLY_LIMIT * BITS_WORDS, size)
        while word < stop:
            shared = bits_and(bits_load(a + word), bits_load(b + word))
            both = bits_tally(both, shared)
            shared = bits_and_xor(shared, bits_load(a + size + word), bits_load(b + size + word))
            opposite = bits_tally(opposite, shared)
            word += BITS_WORDS
        both_total, opposite_total = bits_flush(both_total, both), bits_flush(opposite_total, opposite)
    bits_store(both_out, both_total)
    bits_store(opposite_out, opposite_total)
    for word in range(BITS_WORDS):
        total += <int64_t>(both_out[word] - 2 * opposite_out[word])
    return total


cdef inline bint markers_linked(const pruning_cell* a, const pruning_cell* b, index size, const double* a_sums,
                                const double* b_sums, index n_samples, double limit) noexcept nogil:
    """Whether the squared correlation, over the samples called at both markers, passes `limit`."""
    cdef double n = min(a_sums[0], b_sums[0]), x = a_sums[1], y = b_sums[1], xx = a_sums[2], yy = b_sums[2], xy = 0
    cdef index i
    if pruning_cell is double:
        xy = dot(a, b, size)
        if n < n_samples:
            n = x = y = xx = yy = 0
            for i in range(size):
                n += a[size + i] * b[size + i]
                x, xx = x + a[i] * b[size + i], xx + a[i] * a[i] * b[size + i]
                y, yy = y + b[i] * a[size + i], yy + b[i] * b[i] * a[size + i]
    else:
        xy = sum_plane_products(a, b, size)
        if n < n_samples:
            n = count_shared(a + 2 * size, b + 2 * size, size)
            xx, yy = count_shared(a, b + 2 * size, size), count_shared(b, a + 2 * size, size)
            x = xx - 2 * count_shared(a + size, b + 2 * size, size)
            y = yy - 2 * count_shared(b + size, a + 2 * size, size)
    return linked_by_sums(n, x, y, xx, yy, xy, limit)


def prune_windows(const pruning_cell[:, :, ::1] markers, const double[:, ::1] sums, const double[::1] rarity,
                  index n_samples, const index[:, ::1] windows, double limit, index[::1] compared,
                  uint8_t[::1] kept):
    """Clear `kept` for the rarer marker of each linked pair, window after window.

    `markers` holds bit planes, or centred values and whether each is called. `sums` has each marker's
    number of calls, sum and sum of squares. Marker i has been compared with the next `compared[i]` markers.
    A window is swept until it is clean, and in a sweep each marker settles at most one conflict.
    """
    cdef index window, i, j, stop
    cdef bint changed
    with nogil:
        for window in range(windows.shape[0]):
            changed, stop = True, windows[window, 1]
            while changed:
                changed = False
                for i in range(windows[window, 0], stop):
                    if not kept[i]:
                        continue
                    for j in range(i + 1 + compared[i], stop):
                        compared[i] += 1
                        if kept[j] and markers_linked(&markers[i, 0, 0], &markers[j, 0, 0], markers.shape[2],
                                                      &sums[i, 0], &sums[j, 0], n_samples, limit):
                            kept[i if rarity[i] < rarity[j] * (1 - 1e-12) else j] = 0
                            changed = True
                            break


def add_crossed_counts(const uint64_t[:, :, :, ::1] ours, const uint64_t[:, :, :, ::1] theirs, index n_words,
                       index first_row, index last_row, int32_t[:, :, ::1] out):
    """For rows of one set of sample planes and all of another, add the markers in both masks to `out[0]`,
    and those of them whose signs differ to `out[1]`. `first_row` must be a multiple of 4.
    """
    cdef uint64_t[32] both, opposite
    cdef index vector, row, column, i, j, n_samples = out.shape[2]
    with nogil:
        for vector in range((n_samples + BITS_WORDS - 1) // BITS_WORDS):
            column = vector * BITS_WORDS
            for row in range(first_row, last_row, 4):
                count_tile(&ours[row // TILE, 0, 0, row % TILE],
                           &theirs[column // TILE, 0, 0, column % TILE], n_words, both, opposite)
                for i in range(min(4, last_row - row)):
                    for j in range(min(<index>BITS_WORDS, n_samples - column)):
                        out[0, row + i, column + j] += both[i * BITS_WORDS + j]
                        out[1, row + i, column + j] += opposite[i * BITS_WORDS + j]


def count_sample_calls(const uint8_t[:, ::1] packed, const index[::1] columns, int64_t[:, ::1] out):
    """Add each sample's missing calls to `out[0]`, and its heterozygous calls to `out[1]`."""
    cdef index n_bytes = packed.shape[1], start, j, byte, slot, kind
    cdef uint8_t[:, ::1] tallies = np.zeros((8, n_bytes), dtype=np.uint8)
    cdef const uint8_t* calls
    cdef uint8_t* tally
    cdef uint8_t mask, wanted
    with nogil:
        for start in range(0, columns.shape[0], 255):
            for j in range(start, min(start + 255, columns.shape[0])):
                calls = &packed[columns[j], 0]
                for slot in range(8):
                    tally, mask, wanted = &tallies[slot, 0], 3 << 2 * (slot & 3), (1 + slot // 4) << 2 * (slot & 3)
                    for byte in range(n_bytes):
                        tally[byte] += (calls[byte] & mask) == wanted
            for kind in range(2):
                for j in range(out.shape[1]):
                    out[kind, j] += tallies[4 * kind + (j & 3), j >> 2]
            memset(&tallies[0, 0], 0, 8 * n_bytes)
