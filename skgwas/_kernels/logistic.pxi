# Logistic regression on grouped rows: row i stands for `totals[i]` samples, `cases[i]` of them cases.

from libc.math cimport sinh


cdef inline double odds_against(double eta) noexcept nogil:
    return inline_exp(-min(max(eta, -200.0), 200.0))


@cython.final
cdef class LogisticSolver:
    """Newton's method on the first rows of `design`, which has one row per term."""

    cdef double[:, ::1] design
    cdef double[::1] offset, totals, cases, eta, change, weights, residuals, weighted
    cdef double[::1] coef, start, gradient, step, ridge, inverse_pivots, hessian
    cdef index n_rows

    def __init__(self, fixed, index n_more):
        """`fixed` gives the first terms, and there is room for `n_more`."""
        self.n_rows = fixed.shape[1]
        self.design = np.vstack([fixed, np.zeros((n_more, self.n_rows))])
        n_terms = self.design.shape[0]
        self.offset, self.totals, self.cases, self.eta = np.zeros((4, self.n_rows))
        self.change, self.weights, self.residuals, self.weighted = np.zeros((4, self.n_rows))
        self.coef, self.start, self.gradient, self.step, self.ridge, self.inverse_pivots = np.zeros((6, n_terms))
        self.hessian = np.zeros(n_terms * n_terms)

    cdef void combine(self, index size, const double* coef, double* out) noexcept nogil:
        cdef index term
        memset(out, 0, self.n_rows * sizeof(double))
        for term in range(size):
            add_multiple(out, &self.design[term, 0], coef[term], self.n_rows)

    cdef void differentiate(self, index size) noexcept nogil:
        cdef index i, a, b, n_rows = self.n_rows
        cdef double odds, mean
        cdef double* weights = &self.weights[0]
        cdef double* residuals = &self.residuals[0]
        cdef double* weighted = &self.weighted[0]
        cdef const double* eta = &self.eta[0]
        cdef const double* totals = &self.totals[0]
        cdef const double* cases = &self.cases[0]
        cdef const double* row
        for i in range(n_rows):
            odds = odds_against(eta[i])
            mean = 1 / (1 + odds)
            weights[i] = totals[i] * mean * mean * odds
            residuals[i] = cases[i] - totals[i] * mean
        for a in range(size):
            row = &self.design[a, 0]
            self.gradient[a] = dot(row, residuals, n_rows) - self.ridge[a] * self.coef[a]
            for i in range(n_rows):
                weighted[i] = weights[i] * row[i]
            for b in range(a, size):
                self.hessian[a * size + b] = dot(weighted, &self.design[b, 0], n_rows)
            self.hessian[a * size + a] += self.ridge[a]

    cdef bint moves_by(self, double limit) noexcept nogil:
        cdef const double* change = &self.change[0]
        cdef const double* totals = &self.totals[0]
        cdef index i, count = 0
        for i in range(self.n_rows):
            count += (fabs(change[i]) > limit) & (totals[i] > 0)
        return count > 0

    cdef void advance(self, index size, double share) noexcept nogil:
        add_multiple(&self.coef[0], &self.step[0], share, size)
        add_multiple(&self.eta[0], &self.change[0], share, self.n_rows)

    cdef bint converge(self, index size, bint penalised) noexcept nogil:
        """Iterate from `start`. False means that the likelihood has no finite maximum."""
        cdef double gain = 0, share = 0
        cdef index a
        cdef int _iteration
        memcpy(&self.coef[0], &self.start[0], size * sizeof(double))
        self.combine(size, &self.coef[0], &self.eta[0])
        add_multiple(&self.eta[0], &self.offset[0], 1, self.n_rows)
        for _iteration in range(60):
            self.differentiate(size)
            # The slope along the last step shows an overshoot without the logarithms of a likelihood.
            if share > 0 and dot(&self.gradient[0], &self.step[0], size) < -0.5 * gain:
                share /= 2
                self.advance(size, -share)
                continue
            factor_symmetric(&self.hessian[0], size, &self.inverse_pivots[0])
            for a in range(size):
                self.step[a] = self.gradient[a]
            solve_factored(&self.hessian[0], size, &self.inverse_pivots[0], &self.step[0])
            self.combine(size, &self.step[0], &self.change[0])
            gain, share = dot(&self.gradient[0], &self.step[0], size), 1
            if not self.moves_by(1e-4):
                self.advance(size, 1)
                return True
            if not penalised and gain < 1e-3 and self.moves_by(0.9):
                return False
            while share > 1e-30 and self.moves_by(8 / share):
                share /= 2
            self.advance(size, share)
        return False

    cdef bint fit(self, index size) noexcept nogil:
        """Fit `coef`, and return whether separation called for the penalty.

        That is a normal prior, with a standard deviation of 5, on the log odds across each term's range.
        """
        cdef index a, i
        cdef double low, high
        memset(&self.ridge[0], 0, size * sizeof(double))
        if self.converge(size, False):
            return False
        for a in range(size):
            low, high = INFINITY, -INFINITY
            for i in range(self.n_rows):
                if self.totals[i] > 0:
                    low, high = min(low, self.design[a, i]), max(high, self.design[a, i])
            self.ridge[a] = (high - low) * (high - low) / 25
        self.converge(size, True)
        return True

    cdef double deviance(self) noexcept nogil:
        """Minus twice the log-likelihood of the last fit."""
        cdef index i
        cdef double eta
        for i in range(self.n_rows):
            eta = self.eta[i]
            self.weighted[i] = max(eta, 0.0) + inline_log(1 + odds_against(fabs(eta)))
        return 2 * (dot(&self.totals[0], &self.weighted[0], self.n_rows)
                    - dot(&self.cases[0], &self.eta[0], self.n_rows))

    cdef void keep_as_start(self, index size) noexcept nogil:
        memcpy(&self.start[0], &self.coef[0], size * sizeof(double))


def fit_logistic(design, const double[::1] totals, const double[::1] cases, const double[::1] offset):
    """Return the coefficients of the rows of `design`, the deviance, and whether the fit is penalised."""
    cdef LogisticSolver solver = LogisticSolver(design, 0)
    cdef bint penalised
    solver.totals[:] = totals
    solver.cases[:] = cases
    solver.offset[:] = offset
    with nogil:
        penalised = solver.fit(solver.design.shape[0])
    return np.array(solver.coef), solver.deviance(), penalised


def fit_logistic_markers(fixed, const double[::1] null_coef, const double[:, ::1] markers, const double[::1] cases,
                         double[:, ::1] out):
    """Write each marker's coefficient, its variance, and 1 if it is penalised. NaN calls are left out."""
    cdef LogisticSolver solver = LogisticSolver(fixed, 1)
    cdef index j, i, last = null_coef.shape[0]
    cdef bint called
    solver.start[:last] = null_coef
    with nogil:
        for j in range(markers.shape[0]):
            for i in range(solver.n_rows):
                called = markers[j, i] == markers[j, i]
                solver.design[last, i] = markers[j, i] if called else 0
                solver.totals[i], solver.cases[i] = called, called * cases[i]
            out[j, 2] = solver.fit(last + 1)
            out[j, 0], out[j, 1] = solver.coef[last], solver.inverse_pivots[last]


cdef double bernoulli_log_tail(const double* marker, const double* means, index size, double sign, double score,
                               double spacing, double[:, ::1] work) noexcept nogil:
    """The saddlepoint log probability that sign * marker'(y - means) exceeds `score`, given unit variance.

    If the possible scores lie `spacing` apart, `score` must be midway between two of them.
    """
    cdef double low = 0, high = INFINITY, t = min(score, 2.0), centre = dot(marker, means, size)
    cdef double gap, curvature, tilted, exponent, w, reach = 0
    cdef double* first = &work[0, 0]
    cdef double* second = &work[1, 0]
    cdef index i
    cdef int _step
    for i in range(size):
        reach += max(sign * marker[i], 0.0)
    if score >= (reach - sign * centre) * (1 + 1e-9):
        return -INFINITY
    for _step in range(100):
        for i in range(size):
            tilted = means[i] / (means[i] + (1 - means[i]) * odds_against(sign * t * marker[i]))
            first[i], second[i] = tilted, tilted * (1 - tilted) * marker[i]
        gap, curvature = score - sign * (dot(marker, first, size) - centre), dot(marker, second, size)
        if gap * gap <= 1e-12 * curvature or fabs(gap) < 1e-12:
            break
        if gap > 0:
            low = t
        else:
            high = t
        t = min(t + gap / max(curvature, 1e-300), 4 * t)
        if not low < t < high:
            t = (low + high) / 2
    exponent = t * (score + sign * centre)
    for i in range(size):
        tilted = sign * t * marker[i]
        first[i] = max(tilted, 0.0) + inline_log(
            1 + (1 - means[i] if tilted > 0 else means[i]) * (odds_against(fabs(tilted)) - 1))
    for i in range(size):
        exponent -= first[i]
    if exponent <= 0:
        return 0
    w = sqrt(2 * exponent)
    if spacing > 0:  # Daniels's continuity correction
        t = 2 * sinh(min(t * spacing / 2, 200.0)) / spacing
    # Chernoff's bound takes over at the edge of the support, where the expansion breaks down.
    return min(log_normal_tail(w + log(t * sqrt(max(curvature, 1e-300)) / w) / w), -exponent)


def bernoulli_tails(const double[:, ::1] markers, const double[::1] means, const double[::1] scores,
                    const double[::1] spacings, double[:, ::1] out):
    """For each row of `markers`, scaled to a score of unit variance, write the log tails beyond +-`scores`."""
    cdef double[:, ::1] work = np.empty((2, means.shape[0]))
    cdef index j, side
    with nogil:
        for j in range(markers.shape[0]):
            for side in range(2):
                out[j, side] = bernoulli_log_tail(&markers[j, 0], &means[0], means.shape[0], 1 - 2 * side, scores[j],
                                                  spacings[j], work)
