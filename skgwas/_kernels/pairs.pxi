# Counts over all pairs of samples, from which the kinship product follows.
#
# `planes[tile, word, 0, slot]` has a bit for each of 64 markers at which sample 8 * tile + slot is
# homozygous, and `planes[tile, word, 1, slot]` tells which of the two homozygotes it is.

cdef enum:
    TILE = 8
    STRIP = 32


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

    `first_row` must be a multiple of 4. Entries just above the diagonal may change too.
    """
    cdef uint64_t[32] both, opposite
    cdef index vector, row, column, i, j
    with nogil:
        for vector in range((last_row + BITS_WORDS - 1) // BITS_WORDS):
            column = vector * BITS_WORDS
            for row in range(max(first_row, column - column % 4), last_row, 4):
                count_tile(&planes[row // TILE, 0, 0, row % TILE],
                           &planes[column // TILE, 0, 0, column % TILE], n_words, both, opposite)
                for i in range(min(4, last_row - row)):
                    for j in range(min(<index>BITS_WORDS, last_row - column)):
                        out[row + i, column + j] += (<int64_t>both[i * BITS_WORDS + j]
                                                     - 2 * <int64_t>opposite[i * BITS_WORDS + j])


def add_imputed_products(const uint8_t[:, ::1] packed, const index[::1] columns, const double[::1] means,
                         const index[::1] missing_starts, const int32_t[::1] missing, index first,
                         double[:, ::1] out):
    """Add what imputing contributes to those products, for the 32 samples from `first` on.

    With x the codes above, m the missing calls' indicator and u the mean of x, a marker adds
    u * m * (x + u * m / 2)'. `out` is that strip; the whole correction is it plus its transpose.
    """
    cdef double[STRIP] values
    cdef double* target
    cdef double mean
    cdef uint64_t calls
    cdef index j, k, i, byte
    cdef uint8_t four
    with nogil:
        for j in range(columns.shape[0]):
            if missing_starts[j] == missing_starts[j + 1]:
                continue
            mean = means[j] - 1
            calls = load_calls(&packed[columns[j], 0], first // WORD_SAMPLES, out.shape[0])
            for byte in range(8):
                four = (calls >> (8 * byte)) & 255
                decode_byte(four, 1 + mean / 2, values + 4 * byte)
            for i in range(STRIP):
                values[i] = mean * (values[i] + mean / 2)
            for k in range(missing_starts[j], missing_starts[j + 1]):
                target = &out[missing[k], 0]
                for i in range(STRIP):
                    target[i] += values[i]
