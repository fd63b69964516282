//! Sums, products with a vector, and arithmetic on whole arrays. Products of matrices are left out: they are the
//! hand-written SIMD of another crate.

use std::hint::black_box;

use harness::{picture, repeat};
use ndarray::{Array2, Axis};

fn main() {
    harness::run(|harness| {
        let rgb = picture(3);
        let matrix = black_box(Array2::from_shape_fn((256, 256), |(i, j)| f32::from(rgb[i * 1536 + j * 3]) / 255.));
        let vector = matrix.row(9).to_owned();
        harness.operation("matrix-vector", &mut || repeat(200, &mut || matrix.dot(&vector).to_vec()));
        harness.operation("sum", &mut || vec![repeat(200, &mut || matrix.sum())]);
        harness.operation("deviation", &mut || repeat(8, &mut || matrix.std_axis(Axis(0), 1.).to_vec()));
        let broadcast = &mut || (&matrix * &vector + &matrix).into_raw_vec_and_offset().0;
        harness.operation("broadcast", &mut || repeat(60, broadcast));
    });
}
