# Saddlepoint tails of a weighted sum of independent draws from one distribution.
#
# `table` has one row (u, K(u), K'(u), K''(u)) of the cumulant function per node. The nodes are
# evenly spaced in u / (1 + |u|), so that a finite table covers the whole line.

cdef struct Cumulants:
    double value, slope, curvature


cdef inline Cumulants sum_cumulants(const double* weights, index size, double t, const double* table,
                                    index n_nodes) noexcept nogil:
    cdef Cumulants total = Cumulants(0, 0, 0)
    cdef const double* node
    cdef double u, offset
    cdef index i, nearest
    for i in range(size):
        u = t * weights[i]
        nearest = <index>((u / (1 + fabs(u)) + 1) * 0.5 * n_nodes)
        node = table + 4 * min(nearest, n_nodes - 1)
        offset = u - node[0]
        total.value += node[1] + offset * (node[2] + 0.5 * offset * node[3])
        total.slope += weights[i] * (node[2] + offset * node[3])
        total.curvature += weights[i] * weights[i] * node[3]
    return total


cdef double log_tail(const double* weights, index size, double score, const double* table,
                     index n_nodes) noexcept nogil:
    """The log probability of a sum beyond `score`, on that side of zero."""
    cdef double sign = 1 if score > 0 else -1
    cdef double low = 0, high = 200, t = min(fabs(score), 2.0), gap, exponent, w, v
    cdef Cumulants at
    cdef int _step
    for _step in range(60):
        at = sum_cumulants(weights, size, sign * t, table, n_nodes)
        exponent = t * fabs(score) - at.value
        gap = fabs(score) - sign * at.slope
        if gap * gap <= 1e-10 * at.curvature or high - low < 1e-7 * high:
            break
        if gap > 0:
            low = t
        else:
            high = t
        t += gap / max(at.curvature, 1e-300)
        if not low < t < high:
            t = (low + high) / 2
    if exponent <= 0:
        return 0
    w = sqrt(2 * exponent)
    v = t * sqrt(max(at.curvature, 1e-300))
    # Chernoff's bound takes over at the edge of the support, where the expansion breaks down.
    return min(log_normal_tail(w + log(v / w) / w), -exponent)


def saddlepoint_tails(const double[:, ::1] weights, const double[::1] scores, const double[:, ::1] table,
                      double[:, ::1] out):
    """For each row of unit length in `weights`, write the log tails above |score| and below -|score|."""
    cdef index j, side
    with nogil:
        for j in range(weights.shape[0]):
            for side in range(2):
                out[j, side] = log_tail(&weights[j, 0], weights.shape[1], (1 - 2 * side) * fabs(scores[j]),
                                        &table[0, 0], table.shape[0])
