# Variational updates of marker effects whose prior is a mixture of normals.
#
# Several fits go side by side, one in each lane. Markers have a length of 1, and the noise a variance of 1.

cdef enum:
    MOST_LANES = 32


def update_mixture(const float[:, ::1] gram, const double[:, ::1] log_weights, const double[:, ::1] shrinkages,
                   const index[::1] left_out, double[:, ::1] scores, float[:, ::1] effects, float[:, ::1] changes):
    """Give each marker of a block in turn its posterior mean, given the others'.

    `scores` has the markers' products with the residuals, and is overwritten.
    A component of the prior with the variance v has the shrinkage v / (1 + v), and its `log_weights` include half the
    log of 1 less that. The lane `left_out[j]`, if there is one, keeps marker j at 0.
    """
    cdef index size = gram.shape[0], lanes = scores.shape[1], n_parts = log_weights.shape[0], j, k, lane
    cdef double[MOST_LANES] halves, totals, means, steps
    cdef double weight
    cdef double* own
    with nogil:
        for j in range(size):
            own = &scores[j, 0]
            for lane in range(lanes):
                own[lane] += effects[j, lane]
                halves[lane], totals[lane], means[lane] = 0.5 * own[lane] * own[lane], 1e-300, 0
            for k in range(n_parts):  # the last is the widest, so no term can overflow
                for lane in range(lanes):
                    weight = inline_exp(max(log_weights[k, lane] + halves[lane] * (
                        shrinkages[k, lane] - shrinkages[n_parts - 1, lane]), -600.0))
                    totals[lane] += weight
                    means[lane] += weight * shrinkages[k, lane]
            for lane in range(lanes):
                steps[lane] = (lane != left_out[j]) * own[lane] * means[lane] / totals[lane] - effects[j, lane]
            for lane in range(lanes):
                changes[j, lane] = <float>steps[lane]
                effects[j, lane] += <float>steps[lane]
            for k in range(j + 1, size):
                add_multiple(&scores[k, 0], steps, -gram[j, k], lanes)
