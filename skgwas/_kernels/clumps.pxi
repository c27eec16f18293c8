# Products of one packed marker with its neighbours, for clumping.

cdef inline uint64_t unary_copies(uint64_t calls) noexcept nogil:
    """Each sample's two bits, with as many set as it has copies."""
    cdef uint64_t carrier = ~calls & EVEN_BITS
    return carrier | (carrier & ~(calls >> 1)) << 1


def lead_products(const uint8_t[:, ::1] packed, const index[::1] columns, index n_samples,
                  const double[::1] centres, index lead, const index[::1] others):
    """Z[:, lead]' Z[:, others], where Z is the centred copies of the markers `columns`, with 0 if missing."""
    cdef index n_words = word_count(n_samples)
    products = np.empty(others.shape[0])
    cdef double[::1] out = products
    cdef uint64_t[:, ::1] words = np.empty((4, n_words), dtype=np.uint64)
    cdef uint64_t* own = &words[0, 0]
    cdef uint64_t* swapped = &words[1, 0]
    cdef uint64_t* called = &words[2, 0]
    cdef uint64_t* other = &words[3, 0]
    cdef uint64_t calls, copies, present
    cdef int64_t product, own_sum, other_sum, both
    cdef index j, word
    with nogil:
        for word in range(n_words):
            calls = load_calls(&packed[columns[lead], 0], word, n_samples)
            own[word], called[word] = unary_copies(calls), ~(3 * missing_bits(calls))
            swapped[word] = (own[word] & EVEN_BITS) << 1 | (own[word] >> 1) & EVEN_BITS
        for j in range(others.shape[0]):
            memcpy(other, &packed[columns[others[j]], 0], 8 * (n_words - 1))
            other[n_words - 1] = load_calls(&packed[columns[others[j]], 0], n_words - 1, n_samples)
            product = own_sum = other_sum = both = 0
            for word in range(n_words):
                copies, present = unary_copies(other[word]), ~(3 * missing_bits(other[word]))
                product += count_ones(own[word] & copies) + count_ones(swapped[word] & copies)
                own_sum += count_ones(own[word] & present)
                other_sum += count_ones(copies & called[word])
                both += count_ones(present & called[word])
            both = both // 2 - (n_words * WORD_SAMPLES - n_samples)
            out[j] = product - centres[others[j]] * own_sum - centres[lead] * (other_sum - centres[others[j]] * both)
    return products
