# Mutual information between a discrete marker and a continuous trait, from nearest neighbours.
# With the samples sorted by the trait, every neighbourhood is a run of consecutive samples.

cdef enum:
    INFORMATION_CLASSES = 16


cdef inline double class_neighbour_sum(const double* trait, const double* own, const int32_t* places, index size,
                                       index k, const double* digamma) noexcept nogil:
    """Sum digamma(samples of any class nearer than the k-th of its own) over one class.

    `own` is the class's part of `trait`, at `places`. `trait` has infinities beyond both ends.
    """
    cdef index i, first = 0, low, high
    cdef double value, below, above, total = 0
    for i in range(size):
        value = own[i]
        # The sample and its k nearest are own[first : first + k + 1], and that window only moves up.
        while first + k + 1 < size and (first + k < i or own[first + k + 1] - value < value - own[first]):
            first += 1
        low, high = places[first], places[first + k]
        below, above = value - trait[low], trait[high] - value
        if below > above:
            while trait[high + 1] - value < below:
                high += 1
        else:
            while value - trait[low - 1] < above:
                low -= 1
        total += digamma[high - low]
    return total


def mutual_information(const double[:, :] classes, const double[::1] sorted_trait, index n_neighbors,
                       const double[::1] digamma, double[::1] out):
    """Ross's estimate for each row of `classes`, which holds whole numbers from 0 to 15, or NaN.

    Samples with NaN, or alone in their class, are left out. `digamma[i]` is that function at i.
    """
    cdef index n_samples = sorted_trait.shape[0]
    cdef double[::1] trait = np.empty(n_samples + 2)
    cdef double[:, ::1] own = np.empty((INFORMATION_CLASSES, n_samples))
    cdef int32_t[:, ::1] places = np.empty((INFORMATION_CLASSES, n_samples), dtype=np.int32)
    cdef uint8_t[::1] labels = np.empty(n_samples, dtype=np.uint8)
    cdef index[INFORMATION_CLASSES + 1] counts, filled
    cdef index j, i, label, k, used
    cdef double value, total
    with nogil:
        for j in range(classes.shape[0]):
            for label in range(INFORMATION_CLASSES + 1):
                counts[label] = filled[label] = 0
            for i in range(n_samples):
                value = classes[j, i]
                labels[i] = <uint8_t>value if 0 <= value < INFORMATION_CLASSES else <uint8_t>INFORMATION_CLASSES
                counts[labels[i]] += 1
            counts[INFORMATION_CLASSES] = used = 0
            for i in range(n_samples):
                label = labels[i]
                if counts[label] > 1:
                    used += 1
                    trait[used] = own[label, filled[label]] = sorted_trait[i]
                    places[label, filled[label]] = <int32_t>used
                    filled[label] += 1
            trait[0], trait[used + 1] = -INFINITY, INFINITY
            total = 0
            for label in range(INFORMATION_CLASSES):
                if 0 < filled[label] < used:
                    k = min(n_neighbors, filled[label] - 1)
                    total += filled[label] * (digamma[used] + digamma[k] - digamma[filled[label]])
                    total -= class_neighbour_sum(&trait[0], &own[label, 0], &places[label, 0], filled[label], k,
                                                 &digamma[0])
            out[j] = max(total / max(used, 1), 0.0)
