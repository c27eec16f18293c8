# Counts over all pairs of samples, from which the kinship product follows.
#
# `planes[tile, word, 0, slot]` has a bit for each of 64 markers at which sample 8 * tile + slot is
# homozygous, and `planes[tile, word, 1, slot]` tells which of the two homozygotes it is.

cdef enum:
    TILE = 8
    STRIP = 32
    IMPUTED_BLOCK = 2048


cdef inline void swap_bit_blocks(uint64_t* rows, int width, uint64_t mask) noexcept nogil:
    cdef int block, i, k
    cdef uint64_t swapped
    for block in range(32 // width):
        for i in range(width):
            k = 2 * width * block + i
            swapped = ((rows[k] >> width) ^ rows[k + width]) & mask
            rows[k] ^= swapped << width
            rows[k + width] ^= swapped


cdef inline void transpose_bits(uint64_t* rows) noexcept nogil:
    """Transpose a 64 by 64 matrix of bits in place."""
    swap_bit_blocks(rows, 32, 0x00000000ffffffffULL)
    swap_bit_blocks(rows, 16, 0x0000ffff0000ffffULL)
    swap_bit_blocks(rows, 8, 0x00ff00ff00ff00ffULL)
    swap_bit_blocks(rows, 4, EVEN_NIBBLES)
    swap_bit_blocks(rows, 2, EVEN_PAIRS)
    swap_bit_blocks(rows, 1, EVEN_BITS)


def fill_planes(const uint8_t[:, ::1] packed, const index[::1] columns, index n_samples, index first_word,
                uint64_t[:, :, :, ::1] planes):
    """Write the bit planes of `columns`, from `first_word` on. Samples are padded to a multiple of 32."""
    cdef uint64_t[64] rows
    cdef index start, size, word, j, sample, tile, target
    with nogil:
        for start in range(0, columns.shape[0], 64):
            size = min(64, columns.shape[0] - start)
            target = first_word + start // 64
            for word in range(word_count(n_samples)):
                for j in range(size):
                    rows[j] = load_calls(&packed[columns[start + j], 0], word, n_samples)
                for j in range(size, 64):
                    rows[j] = EVEN_BITS  # missing calls count for nothing
                transpose_bits(rows)
                for sample in range(WORD_SAMPLES):
                    tile = (word * WORD_SAMPLES + sample) // TILE
                    planes[tile, target, 0, sample % TILE] = ~(rows[2 * sample] ^ rows[2 * sample + 1])
                    planes[tile, target, 1, sample % TILE] = rows[2 * sample + 1]


cdef inline void count_tile(const uint64_t* ours, const uint64_t* theirs, index n_words,
                            uint64_t* both_out, uint64_t* opposite_out) noexcept nogil:
    """Count for four samples against one vector of samples."""
    cdef bits[4] both, opposite, both_total, opposite_total
    cdef bits their_mask, their_sign, shared, zero = bits_repeat(0)
    cdef index run, start, word, i
    for i in range(4):
        both_total[i] = opposite_total[i] = zero
    for run in range((n_words + TALLY_LIMIT - 1) // TALLY_LIMIT):
        start = run * TALLY_LIMIT
        for i in range(4):
            both[i] = opposite[i] = zero
        for word in range(start, min(start + <index>TALLY_LIMIT, n_words)):
            their_mask = bits_load(theirs + 2 * TILE * word)
            their_sign = bits_load(theirs + 2 * TILE * word + TILE)
            for i in range(4):
                shared = bits_and(their_mask, bits_repeat(ours[2 * TILE * word + i]))
                both[i] = bits_tally(both[i], shared)
                shared = bits_and_xor(shared, bits_repeat(ours[2 * TILE * word + TILE + i]), their_sign)
                opposite[i] = bits_tally(opposite[i], shared)
        for i in range(4):
            both_total[i] = bits_flush(both_total[i], both[i])
            opposite_total[i] = bits_flush(opposite_total[i], opposite[i])
    for i in range(4):
        bits_store(both_out + i * BITS_WORDS, both_total[i])
        bits_store(opposite_out + i * BITS_WORDS, opposite_total[i])


def add_pair_products(const uint64_t[:, :, :, ::1] planes, index n_words, index first_row, index last_row,
                      double[:, ::1] out):
    """Add the products of (allele count - 1), missing calls as 0, to rows of `out`'s lower triangle.

    The diagonal gets half of its sums. `first_row` must be a multiple of 4.
    """
    cdef uint64_t[32] both, opposite
    cdef double product
    cdef index vector, row, column, i, j
    with nogil:
        for vector in range((last_row + BITS_WORDS - 1) // BITS_WORDS):
            column = vector * BITS_WORDS
            for row in range(max(first_row, column - column % 4), last_row, 4):
                count_tile(&planes[row // TILE, 0, 0, row % TILE],
                           &planes[column // TILE, 0, 0, column % TILE], n_words, both, opposite)
                for i in range(min(4, last_row - row)):
                    for j in range(min(<index>BITS_WORDS, row + i + 1 - column)):
                        product = <int64_t>(both[i * BITS_WORDS + j] - 2 * opposite[i * BITS_WORDS + j])
                        out[row + i, column + j] += product / 2 if row + i == column + j else product


def group_by_sample(const index[::1] missing_starts, const int32_t[::1] missing, index n_samples):
    """Regroup the missing calls by block of markers and then by sample, as (starts, markers in the block)."""
    cdef index n_markers = missing_starts.shape[0] - 1, j, k, cell
    cdef index[::1] starts = np.zeros((n_markers // IMPUTED_BLOCK + 1) * n_samples + 2, dtype=np.intp)
    cdef int32_t[::1] markers = np.empty(missing.shape[0] + 1, dtype=np.int32)
    with nogil:
        for j in range(n_markers):
            for k in range(missing_starts[j], missing_starts[j + 1]):
                starts[j // IMPUTED_BLOCK * n_samples + missing[k] + 2] += 1
        for cell in range(1, starts.shape[0]):
            starts[cell] += starts[cell - 1]
        for j in range(n_markers):
            for k in range(missing_starts[j], missing_starts[j + 1]):
                cell = j // IMPUTED_BLOCK * n_samples + missing[k] + 1
                markers[starts[cell]] = j % IMPUTED_BLOCK
                starts[cell] += 1
    return starts, markers


def add_imputed_products(const uint8_t[:, ::1] packed, const index[::1] columns, const double[::1] means,
                         const index[::1] starts, const int32_t[::1] markers, index first, double[:, ::1] out):
    """Add what imputing contributes to those products, for the 32 samples from `first` on.

    With x the codes above, m the missing calls' indicator and u the mean of x, a marker adds
    u * m * (x + u * m / 2)'. `out` is that strip; the whole correction is it plus its transpose.
    """
    cdef double[::1] values = aligned_zeros(IMPUTED_BLOCK * STRIP, np.float64)
    cdef uint64_t[IMPUTED_BLOCK] calls
    cdef double* row
    cdef double mean
    cdef index block, start, size, j, i, byte, cell, n_samples = out.shape[0]
    with nogil:
        for block in range((columns.shape[0] + IMPUTED_BLOCK - 1) // IMPUTED_BLOCK):
            start = block * IMPUTED_BLOCK
            size = min(<index>IMPUTED_BLOCK, columns.shape[0] - start)
            for j in range(size):
                calls[j] = load_calls(&packed[columns[start + j], 0], first // WORD_SAMPLES, n_samples)
            for j in range(size):
                mean, row = means[start + j] - 1, &values[j * STRIP]
                for byte in range(8):
                    decode_byte((calls[j] >> (8 * byte)) & 255, 1 + mean / 2, row + 4 * byte)
                for i in range(STRIP):
                    row[i] = mean * (row[i] + mean / 2)
            for i in range(n_samples):
                cell = block * n_samples + i
                add_rows(&out[i, 0], &values[0], STRIP, &markers[0] + starts[cell],
                         starts[cell + 1] - starts[cell])
