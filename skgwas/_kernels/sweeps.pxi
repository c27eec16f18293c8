# Coordinate sweeps. Each runs on either form of a least-squares problem:
#   rows are the markers and `state` is the residual r, or
#   rows are their Gram matrix and `state` is Z'r (`gram` is true).

cdef struct Problem:
    const double* rows
    double* state
    index width
    bint gram


cdef inline double correlation(Problem* problem, index k) noexcept nogil:
    if problem.gram:
        return problem.state[k]
    return dot(problem.rows + k * problem.width, problem.state, problem.width)


cdef inline void move_effect(Problem* problem, index k, double step) noexcept nogil:
    if step != 0:
        add_multiple(problem.state, problem.rows + k * problem.width, -step, problem.width)


cdef inline double shrink(double value, double amount) noexcept nogil:
    return max(value - amount, 0.0) + min(value + amount, 0.0)


cdef struct Penalty:
    # The slope is l1 up to |b| = flat * l1 and falls linearly to 0 at |b| = limit * l1.
    double l1, l2, flat, limit


cdef inline double penalized_effect(double u, double curvature, double l1, Penalty* penalty) noexcept nogil:
    cdef double concavity
    curvature += penalty.l2
    if penalty.limit == INFINITY or fabs(u) <= l1 * (1 + curvature * penalty.flat):
        return shrink(u, l1) / curvature
    if fabs(u) > curvature * penalty.limit * l1:
        return u / curvature
    concavity = 1 / (penalty.limit - penalty.flat)
    return shrink(u, concavity * penalty.limit * l1) / (curvature - concavity)


def descend(const double[:, ::1] rows, bint gram, double[::1] state, const double[::1] curvatures,
            const double[::1] weights, double[::1] effects, double l1, double l2, double flat, double limit,
            double tolerance, index max_sweeps):
    """Minimise RSS/2 plus the penalty in place. True once no squared step exceeds `tolerance`.

    `curvatures` are at least the markers' sums of squares, and `weights` scale each marker's `l1`.
    """
    cdef Problem problem = Problem(&rows[0, 0], &state[0], rows.shape[1], gram)
    cdef Penalty penalty = Penalty(l1, l2, flat, limit)
    cdef double updated, step, largest
    cdef bint everything = True, converged = False
    cdef index k, _sweep
    with nogil:
        for _sweep in range(max_sweeps):
            largest = 0
            for k in range(effects.shape[0]):
                if curvatures[k] <= 0 or not (everything or effects[k] != 0):
                    continue
                updated = penalized_effect(correlation(&problem, k) + curvatures[k] * effects[k],
                                           curvatures[k], l1 * weights[k], &penalty)
                step = updated - effects[k]
                effects[k] = updated
                move_effect(&problem, k, step)
                largest = max(largest, curvatures[k] * step * step)
            converged = everything and largest <= tolerance
            if converged:
                break
            everything = largest <= tolerance
    return converged


cdef struct Posterior:
    double effect
    double variance
    double share  # the rule's own figure, such as degrees of freedom or an inclusion probability


# A Bayesian model is one rule: from a marker's least-squares estimate, that estimate's variance
# and the prior's parameters, it updates the marker's posterior.
ctypedef void (*Rule)(Posterior* posterior, double estimate, double noise, const double* prior) noexcept nogil


def sweep_posteriors(str rule_name, const double[:, ::1] rows, bint gram, double[::1] state,
                     const index[::1] positions, const index[::1] markers, const double[::1] scales,
                     const double[::1] squares, double noise, const double[::1] prior,
                     double[:, ::1] posteriors):
    """Update the `posteriors` (effect, variance, share) of `markers`, which stand at `positions` in `rows`.

    Effects are those of the markers times `scales`, whose sums of squares are then `squares`.
    """
    cdef Problem problem = Problem(&rows[0, 0], &state[0], rows.shape[1], gram)
    cdef Rule rule = find_rule(rule_name)
    cdef Posterior* posterior
    cdef double before, inverse
    cdef index k, marker
    with nogil:
        for k in range(markers.shape[0]):
            marker = markers[k]
            posterior = <Posterior*>&posteriors[marker, 0]
            before, inverse = posterior.effect, 1 / squares[marker]
            rule(posterior, before + correlation(&problem, positions[k]) * scales[marker] * inverse,
                 noise * inverse, &prior[0])
            move_effect(&problem, positions[k], (posterior.effect - before) * scales[marker])
