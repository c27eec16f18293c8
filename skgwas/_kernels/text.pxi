# Parsing the calls in lines of text. Line k is text[starts[k]:starts[k + 1]] and ends in a line feed.
# A line that is not plain is only flagged: the caller tidies it and tries again, or names its fault.

cdef enum:
    LINE_FEED = 10
    NOT_A_CALL = 255


cdef inline uint64_t parse_even_line(const uint8_t* at, index width, uint8_t separator, const uint8_t* table,
                                     uint8_t* codes, index n_cells) noexcept nogil:
    """The usual line, whose calls all have one letter or all have two, needs no branches."""
    cdef uint8_t code, wrong = 0
    cdef uint64_t seen = 0
    cdef index i
    for i in range(n_cells):
        code = table[at[0] << 8 | (at[1] if width == 3 else 0)]
        codes[i] = code
        seen |= <uint64_t>1 << (code & 63)
        wrong |= code & 128
        wrong |= (at[width - 1] ^ separator) if i < n_cells - 1 else 0
        at += width
    return 0 if wrong else seen


cdef inline uint64_t parse_call_line(const uint8_t* at, const uint8_t* last, uint8_t separator, bint subfields,
                                     const uint8_t* table, uint8_t* codes, index n_cells) noexcept nogil:
    cdef uint8_t code, colon = c':' if subfields else separator
    cdef uint64_t seen = 0
    cdef index i
    if not subfields and last + 1 - at == 3 * n_cells:
        seen = parse_even_line(at, 3, separator, table, codes, n_cells)
    elif not subfields and last + 1 - at == 2 * n_cells:
        seen = parse_even_line(at, 2, separator, table, codes, n_cells)
    if seen:
        return seen
    for i in range(n_cells):
        if at >= last:
            return 0
        if at[1] == separator or at[1] == colon or at[1] == LINE_FEED:
            code = table[at[0] << 8]
            at += 1
        elif (at[1] == c'/' or at[1] == c'|') and at + 2 < last:
            code = table[at[0] << 8 | at[2]]
            at += 3
        elif subfields:
            return 0
        else:
            code = table[at[0] << 8 | at[1]]
            at += 2
        if at[0] != separator:
            if at[0] == colon:
                while at[0] != separator and at < last:
                    at += 1
            elif at != last:
                return 0
        if code == NOT_A_CALL:
            return 0
        codes[i] = code
        seen |= <uint64_t>1 << code
        at += 1
    return seen if at == last + 1 else 0


def parse_allele_pairs(const uint8_t[::1] text, const index[::1] starts, uint8_t separator, bint subfields,
                       const uint8_t[::1] table, uint8_t[:, ::1] codes, uint64_t[::1] seen):
    """Look up calls such as A, AG and 0/1 in `table`, by their two characters (the second 0 if there is none).

    Codes are below 64. `seen` gets a bit for each code in the line, or 0 if the line is not plain.
    With `subfields`, whatever follows a colon is skipped.
    """
    cdef index k
    with nogil:
        for k in range(codes.shape[0]):
            seen[k] = parse_call_line(&text[starts[k]], &text[starts[k + 1] - 1], separator, subfields,
                                      &table[0], &codes[k, 0], codes.shape[1])


def pack_allele_pairs(const uint8_t[:, ::1] codes, const index[::1] lines, const uint8_t[:, ::1] tables,
                      uint8_t[:, ::1] packed):
    """Pack marker j from the row `lines[j]` of `codes`, with the two-bit calls in `tables[j]`."""
    cdef index j, byte, i, n_samples = codes.shape[1]
    cdef const uint8_t* row
    cdef const uint8_t* table
    cdef uint8_t* target
    with nogil:
        for j in range(lines.shape[0]):
            row, table, target = &codes[lines[j], 0], &tables[j, 0], &packed[j, 0]
            target[(n_samples - 1) >> 2] = 0
            for byte in range(n_samples >> 2):
                target[byte] = (table[row[4 * byte]] | table[row[4 * byte + 1]] << 2
                                | table[row[4 * byte + 2]] << 4 | table[row[4 * byte + 3]] << 6)
            for i in range(n_samples - n_samples % 4, n_samples):
                target[i >> 2] |= table[row[i]] << (2 * (i & 3))


cdef inline bint parse_number_line(const uint8_t* at, const uint8_t* last, uint8_t separator, float missing,
                                   float* values, index n_cells) noexcept nogil:
    cdef double number, divisor
    cdef bint negative
    cdef index i
    for i in range(n_cells):
        if at > last:
            return False
        if at[0] == c'N' and at[1] == c'A':
            values[i] = missing
            at += 2
        else:
            negative = at[0] == c'-'
            at += negative
            if not c'0' <= at[0] <= c'9':
                return False
            number, divisor = 0, 1
            while c'0' <= at[0] <= c'9':
                number = 10 * number + (at[0] - c'0')
                at += 1
            if at[0] == c'.':
                at += 1
                while c'0' <= at[0] <= c'9':
                    number, divisor = 10 * number + (at[0] - c'0'), 10 * divisor
                    at += 1
                number /= divisor
            values[i] = number * (1 - 2 * <int>negative)
        if at[0] != separator and at != last:
            return False
        at += 1
    return at == last + 1


def parse_decimals(const uint8_t[::1] text, const index[::1] starts, uint8_t separator, float[:, ::1] values,
                   uint8_t[::1] plain):
    """Read cells such as 2, -1, 0.25 and NA."""
    cdef index k
    cdef float missing = np.nan
    with nogil:
        for k in range(values.shape[0]):
            plain[k] = parse_number_line(&text[starts[k]], &text[starts[k + 1] - 1], separator, missing,
                                         &values[k, 0], values.shape[1])
