# Products of centred, mean-imputed calls with dense matrices.
#
# Z'R goes by table look-up. Four samples have 81 possible genotypes, so their contributions to one
# cache line of R's columns are tabulated, and each byte of a marker then costs one vector addition.
# Eight such tables, those of one 64-bit word, stay in the first-level cache.

cdef enum:
    PATTERNS = 81


cdef inline uint64_t pattern_numbers(uint64_t calls) noexcept nogil:
    """Each byte's allele counts as a number in base 3, with missing calls as 0."""
    cdef uint64_t carrier = ~calls & EVEN_BITS
    cdef uint64_t digits = carrier + (carrier & ~(calls >> 1))
    digits = (digits & EVEN_PAIRS) + 3 * ((digits >> 2) & EVEN_PAIRS)
    return (digits & EVEN_NIBBLES) + 9 * ((digits >> 4) & EVEN_NIBBLES)


cdef inline void add_lines(real* target, const real* a, const real* b) noexcept nogil:
    cdef real[16] line
    cdef size_t lane
    for lane in range(64 // sizeof(real)):
        line[lane] = a[lane] + b[lane]
    for lane in range(64 // sizeof(real)):
        target[lane] = line[lane]


cdef inline void fill_tables(const real* samples, real* tables) noexcept nogil:
    cdef index lanes = 64 // sizeof(real)
    cdef index byte, slot, entry, filled
    cdef real* table
    for byte in range(8):
        table = tables + byte * PATTERNS * lanes
        filled = 1
        for slot in range(4):
            for entry in range(2 * filled):
                add_lines(table + (filled + entry) * lanes, table + entry * lanes,
                          samples + (4 * byte + slot) * lanes)
            filled *= 3


cdef inline void add_lookups(const uint8_t* patterns, index n_markers, const real* tables,
                             real* sums) noexcept nogil:
    cdef index lanes = 64 // sizeof(real)
    cdef index j, byte, lane
    cdef const real* entry[8]
    cdef real[16] line
    for j in range(n_markers):
        for byte in range(8):
            entry[byte] = tables + (byte * PATTERNS + patterns[8 * j + byte]) * lanes
        for lane in range(lanes):
            line[lane] = sums[j * lanes + lane] + (
                ((entry[0][lane] + entry[1][lane]) + (entry[2][lane] + entry[3][lane]))
                + ((entry[4][lane] + entry[5][lane]) + (entry[6][lane] + entry[7][lane])))
        for lane in range(lanes):
            sums[j * lanes + lane] = line[lane]


cdef inline void start_sum(real* target, real centre, const real* total, const real* strip,
                           const int32_t* missing, index n_missing) noexcept nogil:
    """What centring contributes: minus the centre times the sum over the called samples."""
    cdef index lanes = 64 // sizeof(real)
    cdef index lane
    cdef real[16] line
    for lane in range(lanes):
        line[lane] = -total[lane]
    add_rows(&line[0], strip, lanes, missing, n_missing)
    for lane in range(lanes):
        target[lane] = centre * line[lane]


def recode_patterns(const uint8_t[:, ::1] packed, const index[::1] columns, index n_samples):
    """The markers' pattern numbers, with a row for each word of 32 samples."""
    cdef index j, word, n_words = word_count(n_samples)
    # The spare words keep the rows from competing for the same cache sets.
    cdef uint64_t[:, ::1] patterns = np.empty((n_words, columns.shape[0] + 8), dtype=np.uint64)
    with nogil:
        for j in range(columns.shape[0]):
            for word in range(n_words):
                patterns[word, j] = pattern_numbers(load_calls(&packed[columns[j], 0], word, n_samples))
    return patterns


def rows_above(const double[:, ::1] products, const double[::1] scales, double floor):
    """The rows in which some product, times the row's scale, exceeds `floor` in size."""
    cdef index[::1] rows = np.empty(products.shape[0], dtype=np.intp)
    cdef index j, k, found = 0
    cdef double largest
    with nogil:
        for j in range(products.shape[0]):
            largest = 0
            for k in range(products.shape[1]):
                largest = max(largest, fabs(products[j, k]))
            rows[found] = j
            found += largest * scales[j] > floor
    return np.asarray(rows[:found])


def multiply_transposed(const uint64_t[:, ::1] patterns, const double[::1] centres, const index[::1] missing_starts,
                        const int32_t[::1] missing, const real[:, :, ::1] panels, const real[:, ::1] totals,
                        bint triangular_norms, double[:, ::1] out):
    """Write Z'R to `out`, or the squared length of its rows to `out[:, 0]` if `triangular_norms`.

    `panels` is R cut into strips one cache line wide and padded to a multiple of 32 samples, and
    `totals` holds its column sums. With `triangular_norms`, R must be lower triangular.
    """
    cdef index lanes = 64 // sizeof(real)
    cdef index n_markers = centres.shape[0], n_words = patterns.shape[0]
    dtype = np.float32 if real is float else np.float64
    cdef real[::1] tables = aligned_zeros(8 * PATTERNS * lanes, dtype)
    cdef real[:, ::1] sums = aligned_zeros((n_markers, lanes), dtype)
    cdef real[:, ::1] squares = aligned_zeros((n_markers if triangular_norms else 1, lanes), dtype)
    cdef index[::1] next_missing = np.array(missing_starts)
    cdef const int32_t* missing_samples = &missing[0] if missing.shape[0] else NULL
    cdef const real* strip
    cdef index j, word, panel, lane, first
    with nogil:
        for panel in range(panels.shape[0]):
            strip = &panels[panel, 0, 0]
            first = panel * lanes if triangular_norms else 0
            for j in range(n_markers):
                # Rows above a triangular panel are zero, and later panels start lower still.
                while next_missing[j] < missing_starts[j + 1] and missing[next_missing[j]] < first:
                    next_missing[j] += 1
                start_sum(&sums[j, 0], <real>centres[j], &totals[panel, 0], strip,
                          missing_samples + next_missing[j], missing_starts[j + 1] - next_missing[j])
            for word in range(first // WORD_SAMPLES, n_words):
                fill_tables(strip + word * WORD_SAMPLES * lanes, &tables[0])
                add_lookups(<const uint8_t*>&patterns[word, 0], n_markers, &tables[0], &sums[0, 0])
            if triangular_norms:
                add_squares(&squares[0, 0], &sums[0, 0], n_markers * lanes)
            else:
                for j in range(n_markers):
                    for lane in range(min(lanes, out.shape[1] - panel * lanes)):
                        out[j, panel * lanes + lane] = sums[j, lane]
        if triangular_norms:
            for j in range(n_markers):
                out[j, 0] = 0
                for lane in range(lanes):
                    out[j, 0] += squares[j, lane]


cdef inline void add_squares(real* target, const real* values, index size) noexcept nogil:
    cdef index i
    for i in range(size):
        target[i] += values[i] * values[i]


def multiply(const uint8_t[:, ::1] packed, const index[::1] columns, const double[::1] centres,
             const double[:, ::1] weights, double[:, ::1] out):
    """Add (ZB)' to `out`, where B is `weights` with one row per marker."""
    cdef index j, k, n_samples = out.shape[1]
    cdef double[::1] marker = aligned_zeros(n_samples, np.float64)
    with nogil:
        for j in range(columns.shape[0]):
            decode_run(&packed[columns[j], 0], n_samples, centres[j], &marker[0])
            for k in range(weights.shape[1]):
                add_multiple(&out[k, 0], &marker[0], weights[j, k], n_samples)
