// Nests over matrices as C++ and older C keep them: in classes, in vectors of vectors, and in rows behind pointers.
#include "kernel.h"
#include <algorithm>
#include <vector>
#define APART __attribute__((noinline))

template <class T> struct Matrix {
  int rows, columns;
  T *cells;
  T &operator()(int i, int j) { return cells[i * columns + j]; }
  T operator()(int i, int j) const { return cells[i * columns + j]; }
};

// The members of `a` and `b` are loaded only where the inner loop has an iteration.
APART void multiply(Matrix<float> &c, const Matrix<float> &a, const Matrix<float> &b) {
  for (int i = 0; i < c.rows; i++)
    for (int j = 0; j < c.columns; j++) {
      float sum = 0;
      for (int k = 0; k < a.columns; k++) sum += a(i, k) * b(k, j);
      c(i, j) = sum;
    }
}
// kernel class_product: a=f32[n*n] b=f32[n*n] c=f32[n*n] overlap n=300
extern "C" long class_product(float *z, float *x, float *y, long size) {
  int n = size;
  Matrix<float> c{n, n, z}, a{n, n, x}, b{n, n, y};
  multiply(c, a, b);
  return 0;
}

struct Checked {
  size_t side;
  std::vector<double> cells;
  double &operator()(size_t i, size_t j) { return cells.at(i * side + j); }
};

APART void add_product(Checked &c, Checked &a, Checked &b) {
  for (size_t i = 0; i < c.side; i++)
    for (size_t j = 0; j < c.side; j++)
      for (size_t k = 0; k < a.side; k++) c(i, j) += a(i, k) * b(k, j);
}
// kernel checked_product: a=f64[n*n] b=f64[n*n] c=f64[n*n] n=300
extern "C" long checked_product(double *z, double *x, double *y, long size) {
  size_t n = size;
  Checked c{n, {z, z + n * n}}, a{n, {x, x + n * n}}, b{n, {y, y + n * n}};
  add_product(c, a, b);
  std::copy(c.cells.begin(), c.cells.end(), z);
  return 0;
}

APART void add_product(double **c, double **a, double **b, int n) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) c[i][j] += a[i][k] * b[k][j];
}
// Each third row, round and round, so that no stride leads from one to the next.
static std::vector<double *> scattered_rows(double *cells, long n) {
  std::vector<double *> rows;
  for (long first = 0; first < 3; first++)
    for (long i = first; i < n; i += 3) rows.push_back(cells + i * n);
  return rows;
}
// kernel pointer_product: a=f64[n*n] b=f64[n*n] c=f64[n*n] overlap n=300
extern "C" long pointer_product(double *c, double *a, double *b, long n) {
  add_product(scattered_rows(c, n).data(), scattered_rows(a, n).data(), scattered_rows(b, n).data(), n);
  return 0;
}

// kernel shared_row_product: a=f64[n*n] b=f64[n*n] c=f64[n*n] n=0
extern "C" long shared_row_product(double *c, double *a, double *b, long n) {
  std::vector<double *> rows = scattered_rows(c, n);
  if (n > 2) rows[n - 1] = rows[n - 2];
  add_product(rows.data(), scattered_rows(a, n).data(), scattered_rows(b, n).data(), n);
  return 0;
}

using Grid = std::vector<std::vector<float>>;
static Grid grid_of(const float *cells, long n) {
  Grid grid(n);
  for (long i = 0; i < n; i++) grid[i] = std::vector<float>(cells + i * n, cells + (i + 1) * n);
  return grid;
}
static void copy_out(const Grid &grid, float *cells) {
  for (const std::vector<float> &row : grid) cells = std::copy(row.begin(), row.end(), cells);
}

APART void add_product(Grid &c, const Grid &a, const Grid &b) {
  size_t rows = a.size(), depth = b.size(), columns = depth ? b[0].size() : 0;
  for (size_t i = 0; i < rows; i++)
    for (size_t j = 0; j < columns; j++)
      for (size_t k = 0; k < depth; k++) c[i][j] += a[i][k] * b[k][j];
}
// kernel vectors_product: a=f32[n*n] b=f32[n*n] c=f32[n*n] n=300
extern "C" long vectors_product(float *c, float *a, float *b, long n) {
  Grid sums = grid_of(c, n);
  add_product(sums, grid_of(a, n), grid_of(b, n));
  copy_out(sums, c);
  return 0;
}

APART void gram(Grid &c, const Grid &a, int n) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j <= i; j++) {
      float sum = 0;
      for (int k = 0; k < n; k++) sum += a[i][k] * a[j][k];
      c[i][j] = sum;
    }
}
// kernel vectors_gram: a=f32[n*n] b=f32[n*n] n=300
extern "C" long vectors_gram(float *c, float *a, void *, long n) {
  Grid sums = grid_of(c, n);
  gram(sums, grid_of(a, n), n);
  copy_out(sums, c);
  return 0;
}

// A check of all rows would cost more than this nest could gain.
APART void add_rows(double **c, double **a, int n) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) c[i][j] += a[i][j];
}
// kernel pointer_sum: a=f64[n*n] b=f64[n*n] overlap n=100
extern "C" long pointer_sum(double *c, double *a, void *, long n) {
  add_rows(scattered_rows(c, n).data(), scattered_rows(a, n).data(), n);
  return 0;
}
