# Products of centred, mean-imputed calls with dense matrices.
#
# Z'R goes by table look-up. Four samples have 81 possible genotypes, so their contributions to one
# cache line of R's columns are tabulated, and each byte of a marker then costs one vector addition.
# Eight such tables, those of one 64-bit word, stay in the first-level cache.
# ZB goes the same way, with a table for four markers and one addition for each sample.

cdef enum:
    PATTERNS = 81
    RECODED_WORDS = 32
    CODES = 256
    TABLE_LINES = 265  # the spare lines keep the tables from competing for the same cache sets
    RUN_WORDS = 16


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


cdef inline void fill_tables(const real* samples, bint squared, real* tables) noexcept nogil:
    cdef index lanes = 64 // sizeof(real)
    cdef index byte, slot, entry, filled, lane
    cdef const real* sample
    cdef real[16] second
    cdef real* table
    for byte in range(8):
        table = tables + byte * PATTERNS * lanes
        filled = 1
        for slot in range(4):
            sample = samples + (4 * byte + slot) * lanes
            for lane in range(lanes):
                second[lane] = (4 if squared else 2) * sample[lane]
            for entry in range(filled):
                add_lines(table + (filled + entry) * lanes, table + entry * lanes, sample)
                add_lines(table + (2 * filled + entry) * lanes, table + entry * lanes, &second[0])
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


cdef inline void load_run(const uint8_t* marker, index first, index n_words, index n_samples,
                          uint64_t* calls) noexcept nogil:
    memcpy(calls, marker + 8 * first, 8 * (n_words - 1))
    calls[n_words - 1] = load_calls(marker, first + n_words - 1, n_samples)


cdef void recode_run(const uint8_t[:, ::1] packed, const index[::1] columns, index n_samples, index first,
                     uint64_t* patterns, index row_length) noexcept nogil:
    """Write the markers' pattern numbers, with a row for each word of 32 samples from the word `first` on."""
    cdef uint64_t[RECODED_WORDS] run
    cdef index j, word, n_words = min(<index>RECODED_WORDS, word_count(n_samples) - first)
    cdef bint whole = (first + RECODED_WORDS) * WORD_SAMPLES <= n_samples
    memset(run, 0, sizeof(run))
    for j in range(columns.shape[0]):
        if j + 8 < columns.shape[0]:
            for word in range(0, n_words, 8):
                prefetch(&packed[columns[j + 8], 8 * (first + word)])
        if whole:
            memcpy(run, &packed[columns[j], 8 * first], sizeof(run))
        else:
            load_run(&packed[columns[j], 0], first, n_words, n_samples, run)
        for word in range(RECODED_WORDS):
            run[word] = pattern_numbers(run[word])
        for word in range(n_words):
            patterns[word * row_length + j] = run[word]


def pattern_table(index n_words, index n_markers):
    # The spare words keep the rows from competing for the same cache sets.
    return np.empty((n_words, n_markers + 8), dtype=np.uint64)


def recode_patterns(const uint8_t[:, ::1] packed, const index[::1] columns, index n_samples):
    """All the markers' pattern numbers, for products that will use them more than once."""
    cdef uint64_t[:, ::1] patterns = pattern_table(word_count(n_samples), columns.shape[0])
    cdef index first = 0
    with nogil:
        while first < patterns.shape[0]:
            recode_run(packed, columns, n_samples, first, &patterns[first, 0], patterns.shape[1])
            first += RECODED_WORDS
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


def multiply_transposed(const uint8_t[:, ::1] packed, const index[::1] columns, index n_samples, recoded,
                        const index[::1] missing_starts, const int32_t[::1] missing, const double[::1] centres,
                        const real[:, :, ::1] panels, const real[:, ::1] totals, bint squared, bint triangular_norms,
                        double[:, ::1] out):
    """Write Z'R to `out`, or the squared length of its rows to `out[:, 0]` if `triangular_norms`.

    `recoded` is None or from `recode_patterns`. `panels` is R cut into strips one cache line wide and padded to a
    multiple of 32 samples, and `totals` holds its column sums. With `triangular_norms`, R must be lower triangular.
    If `squared`, so are the allele counts, before the centres are taken off.
    """
    cdef index lanes = 64 // sizeof(real)
    cdef index n_markers = columns.shape[0], n_words = word_count(n_samples), row
    cdef bint ready = recoded is not None
    cdef uint64_t[:, ::1] patterns = recoded if ready else pattern_table(RECODED_WORDS, n_markers)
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
                row = word if ready else (word - first // WORD_SAMPLES) % RECODED_WORDS
                if not ready and not row:
                    recode_run(packed, columns, n_samples, word, &patterns[0, 0], patterns.shape[1])
                fill_tables(strip + word * WORD_SAMPLES * lanes, squared, &tables[0])
                add_lookups(<const uint8_t*>&patterns[row, 0], n_markers, &tables[0], &sums[0, 0])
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


cdef inline void fill_marker_table(const real* weights, const double* centres, index n_markers, bint complete,
                                   real* table) noexcept nogil:
    """What each byte of four markers' codes adds. If they are `complete`, lines with a missing call are left out."""
    cdef index lanes = 64 // sizeof(real)
    cdef real[2 * 16 * 16] pairs
    cdef real[4 * 4 * 16] single
    cdef real value
    cdef index slot, code, low, high, lane
    for slot in range(4):
        for code in range(4):
            value = <real>(BYTE_COPIES[code][0] - centres[slot]) if code != 1 and slot < n_markers else 0
            for lane in range(lanes):
                single[(4 * slot + code) * lanes + lane] = value * weights[min(slot, n_markers - 1) * lanes + lane]
    for slot in range(2):
        for code in range(16):
            add_lines(&pairs[(16 * slot + code) * lanes], &single[(8 * slot + (code & 3)) * lanes],
                      &single[(8 * slot + 4 + (code >> 2)) * lanes])
    for high in range(16):
        if not (complete and missing_bits(high)):
            for low in range(16):
                if not (complete and missing_bits(low)):
                    add_lines(table + (16 * high + low) * lanes, &pairs[low * lanes], &pairs[(16 + high) * lanes])


cdef inline void interleave(uint64_t* rows) noexcept nogil:
    """From four runs of a marker each, make four whose bytes have all the markers' codes for one sample."""
    cdef uint64_t first_even, first_odd, last_even, last_odd
    cdef index word
    for word in range(RUN_WORDS):
        first_even = rows[word] & EVEN_PAIRS | (rows[RUN_WORDS + word] & EVEN_PAIRS) << 2
        first_odd = rows[word] >> 2 & EVEN_PAIRS | rows[RUN_WORDS + word] & ~EVEN_PAIRS
        last_even = rows[2 * RUN_WORDS + word] & EVEN_PAIRS | (rows[3 * RUN_WORDS + word] & EVEN_PAIRS) << 2
        last_odd = rows[2 * RUN_WORDS + word] >> 2 & EVEN_PAIRS | rows[3 * RUN_WORDS + word] & ~EVEN_PAIRS
        rows[word] = first_even & EVEN_NIBBLES | (last_even & EVEN_NIBBLES) << 4
        rows[RUN_WORDS + word] = first_odd & EVEN_NIBBLES | (last_odd & EVEN_NIBBLES) << 4
        rows[2 * RUN_WORDS + word] = first_even >> 4 & EVEN_NIBBLES | last_even & ~EVEN_NIBBLES
        rows[3 * RUN_WORDS + word] = first_odd >> 4 & EVEN_NIBBLES | last_odd & ~EVEN_NIBBLES


cdef inline void add_sample_lookups(const uint8_t* codes, index n_bytes, const real* tables,
                                    real* sums) noexcept nogil:
    cdef index lanes = 64 // sizeof(real)
    cdef index byte, slot, group, lane
    cdef const real* entry[8]
    cdef real[16] line
    cdef real* target
    for byte in range(n_bytes):
        for slot in range(4):
            target = sums + (4 * byte + slot) * lanes
            for group in range(8):
                entry[group] = tables + (group * TABLE_LINES + codes[(4 * group + slot) * 8 * RUN_WORDS + byte]) * lanes
            for lane in range(lanes):
                line[lane] = target[lane] + (
                    ((entry[0][lane] + entry[1][lane]) + (entry[2][lane] + entry[3][lane]))
                    + ((entry[4][lane] + entry[5][lane]) + (entry[6][lane] + entry[7][lane])))
            for lane in range(lanes):
                target[lane] = line[lane]


def multiply(const uint8_t[:, ::1] packed, const index[::1] columns, index n_samples, const double[::1] centres,
             bint complete, const real[:, ::1] weights, index first, real[:, ::1] out):
    """Add ZB to `out`, whose rows are whole words of samples from `first` on. B is `weights`, one cache line wide."""
    cdef index lanes = 64 // sizeof(real)
    cdef real[::1] tables = aligned_zeros(8 * TABLE_LINES * lanes, np.float32 if real is float else np.float64)
    cdef uint64_t[32 * RUN_WORDS] rows
    cdef double[32] own_centres
    cdef index start, size, j, run, word, n_words, total = out.shape[0] // WORD_SAMPLES
    cdef const uint8_t* marker
    memset(rows, 0, sizeof(rows))
    with nogil:
        for start in range(0, columns.shape[0], 32):
            size = min(32, columns.shape[0] - start)
            for j in range(32):
                own_centres[j] = centres[start + min(j, size - 1)]
            for j in range(0, 32, 4):
                if j < size:
                    fill_marker_table(&weights[start + j, 0], &own_centres[j], size - j, complete,
                                      &tables[j // 4 * TABLE_LINES * lanes])
                else:
                    memset(&tables[j // 4 * TABLE_LINES * lanes], 0, 64 * CODES)
            for run in range((total + RUN_WORDS - 1) // RUN_WORDS):
                word = run * RUN_WORDS
                n_words = min(<index>RUN_WORDS, total - word)
                for j in range(32):
                    marker = &packed[columns[start + min(j, size - 1)], 0]
                    if first + (word + RUN_WORDS) * WORD_SAMPLES <= n_samples:
                        memcpy(&rows[j * RUN_WORDS], marker + first // 4 + 8 * word, 8 * RUN_WORDS)
                    else:
                        load_run(marker, first // WORD_SAMPLES + word, n_words, n_samples, &rows[j * RUN_WORDS])
                    if word + RUN_WORDS < total:
                        marker += first // 4 + 8 * (word + RUN_WORDS)
                    else:
                        marker = &packed[columns[min(start + 32 + j, columns.shape[0] - 1)], first // 4]
                    prefetch(marker)
                    prefetch(marker + 64)
                for j in range(8):
                    interleave(&rows[4 * j * RUN_WORDS])
                add_sample_lookups(<const uint8_t*>rows, 8 * n_words, &tables[0], &out[word * WORD_SAMPLES, 0])


def add_markers(const uint8_t[:, ::1] packed, const index[::1] columns, const double[::1] centres,
                const double[::1] weights, double[::1] out):
    """Add Zb to `out`. For one vector and few samples this is quicker than filling tables."""
    cdef index j
    cdef double[::1] marker = aligned_zeros(out.shape[0], np.float64)
    with nogil:
        for j in range(columns.shape[0]):
            decode_run(&packed[columns[j], 0], out.shape[0], centres[j], &marker[0])
            add_multiple(&out[0], &marker[0], weights[j], out.shape[0])
