#include "library.h"

#include <Eigen/Cholesky>
#include <Eigen/Geometry>

using namespace Eigen;
using Input = Map<const MatrixXf>;
using Output = Map<MatrixXf>;

void matrix_product(const float *a, const float *b, float *out, int n) {
  Output(out, n, n).noalias() = Input(a, n, n) * Input(b, n, n);
}

void matrix_vector(const float *a, const float *b, float *out, int n) {
  Map<const VectorXf> vector(b, n);
  Map<VectorXf>(out, n).noalias() = Input(a, n, n) * vector;
  Map<VectorXf>(out + n, n).noalias() = Input(a, n, n).transpose() * vector;
}

void cholesky_solve(const float *a, const float *b, float *out, int n) {
  MatrixXd matrix = Input(a, n, n).cast<double>();
  // A dominant diagonal makes it positive definite.
  matrix.diagonal().array() += n + 1;
  VectorXd solution = matrix.llt().solve(Map<const VectorXf>(b, n).cast<double>());
  Map<VectorXf>(out, n) = solution.cast<float>();
}

void column_statistics(const float *a, const float *b, float *out, int n) {
  Input first(a, n, n);
  Output rows(out, 3, n);
  rows.row(0) = (first - Input(b, n, n)).colwise().norm();
  rows.row(1) = first.cwiseAbs().colwise().maxCoeff();
  rows.row(2) = first.rowwise().mean().transpose();
}

void stencil(const float *a, const float *b, float *out, int n) {
  Input grid(a, n, n);
  auto shifted = [&](int row, int column) { return grid.block(row, column, n - 2, n - 2).array(); };
  auto neighbours = shifted(0, 1) + shifted(2, 1) + shifted(1, 0) + shifted(1, 2);
  Output(out, n - 2, n - 2).array() = (0.25f * neighbours + Input(b, n - 2, n - 2).array()).max(-1.f).min(1.f);
}

void small_inverses(const float *a, const float *b, float *out, int n) {
  for (int at = 0; at + 16 <= n * n; at += 16) {
    Matrix4f matrix = Map<const Matrix4f>(a + at) + 5 * Matrix4f::Identity();
    Map<Matrix4f>(out + at) = matrix.inverse() * Map<const Matrix4f>(b + at);
  }
}

void rotate_points(const float *a, const float *b, float *out, int n) {
  for (int i = 0; i < n * n / 4; i++) {
    Quaternionf rotation = (Map<const Quaternionf>(a + 4 * i) * Map<const Quaternionf>(b)).normalized();
    Map<Vector3f>(out + 3 * i) = rotation * Map<const Vector3f>(b + 3 * i);
  }
}
