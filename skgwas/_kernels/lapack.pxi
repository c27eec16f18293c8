# LAPACK's long routines without the GIL, which SciPy's wrappers hold throughout.

from cpython.pycapsule cimport PyCapsule_GetName, PyCapsule_GetPointer

ctypedef void (*EigenSolver)(char*, char*, int*, double*, int*, double*, double*, int*, int*, int*,
                             int*) noexcept nogil
ctypedef void (*Factoriser)(char*, int*, void*, int*, int*) noexcept nogil
ctypedef void (*Inverter)(char*, char*, int*, void*, int*, int*) noexcept nogil


cdef void* lapack_routine(str name) except NULL:
    # Looked up now and not cimported, so that reading a file does not load scipy.linalg.
    from scipy.linalg import cython_lapack

    capsule = cython_lapack.__pyx_capi__[name]
    return PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule))


def eigh_in_place(double[:, ::1] matrix):
    """Replace a symmetric matrix by its eigenvectors, as rows, and return the ascending eigenvalues."""
    cdef EigenSolver solve = <EigenSolver>lapack_routine("dsyevd")
    cdef int size = matrix.shape[0], status = 0
    cdef int n_doubles = 1 + 70 * size + 2 * size * size, n_integers = 3 + 5 * size
    cdef double[::1] values = np.empty(size), doubles = np.empty(n_doubles)
    cdef int[::1] integers = np.empty(n_integers, dtype=np.intc)
    with nogil:
        solve("V", "L", &size, &matrix[0, 0], &size, &values[0], &doubles[0], &n_doubles, &integers[0],
              &n_integers, &status)
    if status:
        raise np.linalg.LinAlgError("The eigendecomposition did not converge.")
    return np.asarray(values)


def cholesky_in_place(real[:, ::1] matrix, bint invert):
    """Replace a symmetric matrix by an upper triangular U such that U'U is that matrix, or by U's inverse."""
    prefix = "s" if real is float else "d"
    cdef Factoriser factor = <Factoriser>lapack_routine(prefix + "potrf")
    cdef Inverter inverse = <Inverter>lapack_routine(prefix + "trtri")
    cdef int size = matrix.shape[0], status = 0
    cdef index row
    with nogil:
        factor("L", &size, &matrix[0, 0], &size, &status)
        if invert and not status:
            inverse("L", "N", &size, &matrix[0, 0], &size, &status)
        for row in range(size):
            memset(&matrix[row, 0], 0, row * sizeof(real))
    if status:
        raise np.linalg.LinAlgError("The matrix is not positive definite.")
