//! Filters, moves and converts pictures.

use std::hint::black_box;

use harness::{SIDE, picture, repeat};
use image::imageops::{self, FilterType};
use image::{DynamicImage, RgbImage};

fn main() {
    harness::run(|harness| {
        let rgb = RgbImage::from_raw(SIDE as u32, SIDE as u32, picture(3)).unwrap();
        let dynamic = black_box(DynamicImage::ImageRgb8(rgb.clone()));
        let rgba = dynamic.to_rgba8();
        let gray = dynamic.to_luma8();
        let corner = imageops::crop_imm(&rgba, 0, 0, 301, 203).to_image();
        let sharpen = black_box([0., -1., 0., -1., 5., -1., 0., -1., 0.]);
        let resize = |side, filter| imageops::resize(&rgb, side, side, black_box(filter)).into_raw();
        harness.operation("resize-lanczos", &mut || resize(300, FilterType::Lanczos3));
        harness.operation("resize-triangle", &mut || resize(200, FilterType::Triangle));
        harness.operation("blur", &mut || imageops::blur(&corner, 2.0).into_raw());
        harness.operation("filter-3x3", &mut || imageops::filter3x3(&gray, &sharpen).into_raw());
        harness.operation("contrast", &mut || imageops::contrast(&rgb, black_box(20.)).into_raw());
        harness.operation("brighten", &mut || repeat(2, &mut || imageops::brighten(&rgba, black_box(20)).into_raw()));
        harness.operation("flip", &mut || repeat(4, &mut || imageops::flip_horizontal(&rgba).into_raw()));
        harness.operation("rotate", &mut || repeat(2, &mut || imageops::rotate90(&rgba).into_raw()));
        harness.operation("to-luma", &mut || repeat(4, &mut || dynamic.to_luma8().into_raw()));
        harness.operation("to-f32", &mut || repeat(4, &mut || dynamic.to_rgb32f().into_raw()));
    });
}
