# Column statistics of a dense array, in one pass.

cdef inline void tally_row(const real* row, index size, double* out, index stride) noexcept nogil:
    cdef double value
    cdef index j
    for j in range(size):
        value = row[j] - out[j]
        out[stride + j] += 1.0 if value == value else 0.0
        value = value if value == value else 0.0
        out[2 * stride + j] += value
        out[3 * stride + j] += value * value


def shifted_moments(const real[:, ::1] values, index first, index last, bint by_sample):
    """For the markers from `first` to `last`: a shift, and the count, sum and sum of squares about it.

    The shift is the marker's first value that is not NaN, so a constant marker's sums are exactly 0.
    Rows are samples if `by_sample`, and otherwise markers.
    """
    cdef index size = last - first, n_samples = values.shape[0 if by_sample else 1], i, j
    cdef double[:, ::1] out = np.zeros((4, size))
    cdef double value, count, total, squares
    with nogil:
        for j in range(size):
            for i in range(n_samples):
                value = values[i, first + j] if by_sample else values[first + j, i]
                if value == value:
                    out[0, j] = value if fabs(value) < INFINITY else 0
                    break
        for i in range(n_samples if by_sample else 0):
            tally_row(&values[i, first], size, &out[0, 0], size)
        for j in range(0 if by_sample else size):
            count = total = squares = 0
            for i in range(n_samples):
                value = values[first + j, i] - out[0, j]
                if value == value:
                    count, total, squares = count + 1, total + value, squares + value * value
            out[1, j], out[2, j], out[3, j] = count, total, squares
    return np.asarray(out)


ctypedef fused stored:
    float
    double
    int16_t


def centre_dense(const stored[:, :] values, const index[::1] columns, const double[::1] centres, double divisor,
                 double[:, ::1] out):
    """Write the markers `columns` of samples-by-markers `values` as rows: over `divisor`, less their centres.

    A missing call, which is NaN or the least 16-bit integer, becomes 0.
    """
    cdef index n_samples = values.shape[0], step = values.strides[0] // <index>sizeof(stored), i, j, tile
    # Where samples are rows, a few at a time keep their cache lines for the next markers.
    cdef index height = n_samples if step == 1 else 16, first, size
    cdef const stored* source
    cdef double* target
    cdef double centre
    with nogil:
        for tile in range((n_samples + height - 1) // height):
            first = tile * height
            size = min(height, n_samples - first)
            for j in range(columns.shape[0]):
                source, target, centre = &values[first, columns[j]], &out[j, first], centres[j]
                if stored is int16_t:
                    for i in range(size):
                        target[i] = (source[i * step] / divisor - centre) * (source[i * step] != -32768)
                elif step == 1:
                    for i in range(size):
                        target[i] = source[i] - centre if source[i] == source[i] else 0
                else:
                    for i in range(size):
                        target[i] = source[i * step] - centre if source[i * step] == source[i * step] else 0
