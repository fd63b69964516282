// Eigen is all templates. These are the uses of it that are compiled and timed.
#ifdef __cplusplus
extern "C" {
#endif

// Each takes two matrices of n by n floats, and writes at most as many floats as one has.
typedef void Routine(const float *a, const float *b, float *out, int n);
Routine matrix_product, matrix_vector, cholesky_solve, column_statistics, stencil, small_inverses, rotate_points;

#ifdef __cplusplus
}
#endif
