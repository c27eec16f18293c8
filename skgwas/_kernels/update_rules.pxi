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


cdef void bayes_a(Posterior* posterior, double estimate, double noise, const double* prior) noexcept nogil:
    """The prior on each marker's variance is scaled inverse chi-squared: (degrees of freedom, scale)."""
    cdef double variance = (prior[0] * prior[1] + posterior.effect ** 2 + posterior.variance) / (prior[0] + 1)
    posterior.share = variance / (variance + noise)
    posterior.effect = posterior.share * estimate
    posterior.variance = posterior.share * noise


cdef inline double mills_ratio(double z) noexcept nogil:
    """P(Z > z) over the normal density at z. The cap on -z only keeps it finite."""
    cdef double inverse = 1 / (z * z)
    if z < 30:
        return 1.2533141373155003 * erfc(z * 0.7071067811865476) * exp(0.5 * max(z, -35.0) ** 2)
    return (1 - inverse * (1 - 3 * inverse * (1 - 5 * inverse))) / z


cdef inline double laplace_mean(Posterior* posterior, double estimate, double noise,
                                const double* prior) noexcept nogil:
    """Under a spike at 0 or a Laplace slab, (slab's probability, its rate): the slab's posterior mean.

    It also sets the share to the inclusion probability. Each half of the slab's marginal density,
    over the spike's, is a Mills ratio, which spares the exponentials that would overflow.
    """
    cdef double deviation = sqrt(noise), pull = prior[1] * deviation, z = estimate / deviation
    cdef double positive = mills_ratio(pull - z), negative = mills_ratio(pull + z)
    cdef double slab = prior[0] * 0.5 * pull * (positive + negative)
    posterior.share = slab / (slab + (1 - prior[0]))
    return deviation * (z - pull * ((positive - negative) / (positive + negative)))


cdef void bayes_b_mean(Posterior* posterior, double estimate, double noise, const double* prior) noexcept nogil:
    cdef double mean = laplace_mean(posterior, estimate, noise, prior)
    posterior.effect = posterior.share * mean


cdef void bayes_b_mode(Posterior* posterior, double estimate, double noise, const double* prior) noexcept nogil:
    laplace_mean(posterior, estimate, noise, prior)
    posterior.effect = posterior.share * shrink(estimate, prior[1] * noise)


cdef Rule find_rule(str name) except NULL:
    if name == "sparse_bayes":
        return sparse_bayes
    if name == "bayes_a":
        return bayes_a
    if name == "bayes_b_mean":
        return bayes_b_mean
    if name == "bayes_b_mode":
        return bayes_b_mode
    raise ValueError(f"There is no update rule named {name!r}.")
