# The Bayesian models' update rules; see `Rule` in sweeps.pxi.

cdef void sparse_bayes(Posterior* posterior, double estimate, double noise,
                       const double* prior) noexcept nogil:
    """The prior is (tau,). The share is the marker's degrees of freedom."""
    cdef double tau = prior[0], ratio = 0
    cdef double linear = estimate * estimate / noise - (2 * tau + 5)
    cdef double discriminant = linear * linear - 4 * (tau + 2) * (tau + 3)
    if linear >= 0 and discriminant >= 0:
        ratio = (linear + sqrt(discriminant)) / (2 * (tau + 3))
    posterior.share = ratio / (1 + ratio)
    posterior.effect = posterior.share * estimate
    posterior.variance = posterior.share * noise


cdef Rule find_rule(str name) except NULL:
    if name == "sparse_bayes":
        return sparse_bayes
    raise ValueError(f"There is no update rule named {name!r}.")
