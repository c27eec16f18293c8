# Packing, decoding, counting and subsetting of two-bit calls.

ctypedef fused number:
    int8_t
    int64_t
    float
    double

cdef enum:
    PACK_RUN = 512

# For each byte, its four samples' allele counts, and whether each was called.
cdef double[256][4] BYTE_COPIES
cdef double[256][4] BYTE_CALLED


cdef void fill_byte_tables() noexcept nogil:
    cdef int byte, slot, code
    for byte in range(256):
        for slot in range(4):
            code = (byte >> (2 * slot)) & 3
            BYTE_COPIES[byte][slot] = 2 * (code == 0) + (code == 2)
            BYTE_CALLED[byte][slot] = code != 1


fill_byte_tables()


cdef inline bint encode(const number* values, index size, int lowest, uint8_t* codes) noexcept nogil:
    cdef index i
    cdef number value, none = lowest, one = lowest + 1, two = lowest + 2
    cdef uint8_t code, invalid = 0
    for i in range(size):
        value = values[i]
        code = 3 * (value == none) + 2 * (value == one) + (value != value)
        invalid |= (code == 0) & (value != two)
        codes[i] = code
    return not invalid


def pack_markers(const number[:, ::1] values, int lowest, uint8_t[:, ::1] packed):
    """Pack markers-by-samples `values`. False if any is not `lowest`, one or two more, or NaN."""
    cdef index j, byte, n_samples = values.shape[1]
    cdef uint8_t[::1] scratch = np.zeros(n_samples + 4, dtype=np.uint8)
    cdef uint8_t* codes = &scratch[0]
    cdef uint8_t* target
    cdef bint valid = True
    with nogil:
        for j in range(values.shape[0]):
            valid = encode(&values[j, 0], n_samples, lowest, codes)
            if not valid:
                break
            target = &packed[j, 0]
            for byte in range((n_samples + 3) >> 2):
                target[byte] = (codes[4 * byte] | codes[4 * byte + 1] << 2
                                | codes[4 * byte + 2] << 4 | codes[4 * byte + 3] << 6)
    return valid


def pack_samples(const number[:, ::1] values, index first, int lowest, uint8_t[:, ::1] packed):
    """As `pack_markers`, for the columns of samples-by-markers `values` from `first` on."""
    cdef uint8_t[4][PACK_RUN] codes
    cdef index start = 0, size, j, byte, slot
    cdef bint valid = True
    with nogil:
        while valid and start < packed.shape[0]:
            size = min(<index>PACK_RUN, packed.shape[0] - start)
            for byte in range(packed.shape[1]):
                for slot in range(4):
                    if 4 * byte + slot < values.shape[0]:
                        valid &= encode(&values[4 * byte + slot, first + start], size, lowest, codes[slot])
                    else:
                        memset(codes[slot], 0, size)
                if not valid:
                    break
                for j in range(size):
                    codes[0][j] |= codes[1][j] << 2 | codes[2][j] << 4 | codes[3][j] << 6
                for j in range(size):
                    packed[start + j, byte] = codes[0][j]
            start += size
    return valid


cdef inline void decode_byte(uint8_t byte, double centre, double* target) noexcept nogil:
    cdef double[4] values
    cdef int slot
    for slot in range(4):
        values[slot] = BYTE_COPIES[byte][slot] - centre * BYTE_CALLED[byte][slot]
    for slot in range(4):
        target[slot] = values[slot]


cdef inline void decode_run(const uint8_t* calls, index size, double centre, double* target) noexcept nogil:
    cdef double[4] last
    cdef index byte, whole = size >> 2
    for byte in range(whole):
        decode_byte(calls[byte], centre, target + 4 * byte)
    if size & 3:
        decode_byte(calls[whole], centre, last)
        memcpy(target + 4 * whole, last, (size & 3) * sizeof(double))


def decode_centred(const uint8_t[:, ::1] packed, const index[::1] columns, const double[::1] centres,
                   double[:, ::1] out):
    """Write each marker's allele counts less its centre, and 0 for missing calls, to a row of `out`."""
    cdef index j
    with nogil:
        for j in range(columns.shape[0]):
            decode_run(&packed[columns[j], 0], out.shape[1], centres[j], &out[j, 0])


def count_calls(const uint8_t[:, ::1] packed, const index[::1] columns, index n_samples, int32_t[:, ::1] out):
    """Count each marker's samples with 0, 1 and 2 copies, and with no call."""
    cdef index j, word, whole = n_samples // WORD_SAMPLES
    cdef uint64_t calls
    cdef int64_t low, high, both
    cdef const uint8_t* marker
    with nogil:
        for j in range(columns.shape[0]):
            marker = &packed[columns[j], 0]
            low = high = both = 0
            for word in range(whole):
                memcpy(&calls, marker + 8 * word, 8)
                low += count_ones(~calls & EVEN_BITS)
                high += count_ones(~calls & ~EVEN_BITS)
                both += count_ones(~(calls | calls >> 1) & EVEN_BITS)
            calls = load_calls(marker, whole, n_samples)
            low += count_ones(~calls & EVEN_BITS)
            high += count_ones(~calls & ~EVEN_BITS)
            both += count_ones(~(calls | calls >> 1) & EVEN_BITS)
            out[j, 0] = n_samples - low - high + both
            out[j, 1] = low - both
            out[j, 2] = both
            out[j, 3] = high - both


def list_missing(const uint8_t[:, ::1] packed, const index[::1] columns, index n_samples, int32_t[::1] out):
    """Write the samples with no call, marker after marker."""
    cdef index j, word, found = 0
    cdef uint64_t missing
    with nogil:
        for j in range(columns.shape[0]):
            for word in range(word_count(n_samples)):
                missing = missing_bits(load_calls(&packed[columns[j], 0], word, n_samples))
                while missing:
                    out[found] = word * WORD_SAMPLES + (count_ones(~missing & (missing - 1)) >> 1)
                    found += 1
                    missing &= missing - 1


def take_samples(const uint8_t[:, ::1] packed, const index[::1] columns, const index[::1] rows,
                 uint8_t[:, ::1] out):
    """Repack the samples `rows`, which may repeat and come in any order."""
    # 64 markers are turned on their side, so that moving one sample is a few vector operations.
    cdef uint8_t[:, ::1] source = aligned_zeros((packed.shape[1], 64), np.uint8)
    cdef uint8_t[64] merged
    cdef const uint8_t* calls
    cdef index start, size, j, byte, row
    cdef int slot, shift
    with nogil:
        for start in range(0, columns.shape[0], 64):
            size = min(64, columns.shape[0] - start)
            for j in range(size):
                calls = &packed[columns[start + j], 0]
                for byte in range(packed.shape[1]):
                    source[byte, j] = calls[byte]
            for byte in range(out.shape[1]):
                memset(merged, 0, 64)
                for slot in range(min(4, rows.shape[0] - 4 * byte)):
                    row = rows[4 * byte + slot]
                    calls = &source[row >> 2, 0]
                    shift = 2 * (row & 3)
                    for j in range(64):
                        merged[j] |= ((calls[j] >> shift) & 3) << (2 * slot)
                for j in range(size):
                    out[start + j, byte] = merged[j]
