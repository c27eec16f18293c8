# LAPACK's symmetric eigensolver without the GIL, which SciPy's wrapper holds throughout.

from cpython.pycapsule cimport PyCapsule_GetName, PyCapsule_GetPointer

ctypedef void (*EigenSolver)(char*, char*, int*, double*, int*, double*, double*, int*, int*, int*,
                             int*) noexcept nogil


def eigh_in_place(double[:, ::1] matrix):
    """Replace a symmetric matrix by its eigenvectors, as rows, and return the ascending eigenvalues."""
    # Looked up now and not cimported, so that reading a file does not load scipy.linalg.
    from scipy.linalg import cython_lapack

    capsule = cython_lapack.__pyx_capi__["dsyevd"]
    cdef EigenSolver solve = <EigenSolver>PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule))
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
