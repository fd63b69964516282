//! Encodes a picture, with and without subsampling.

use harness::{SIDE, picture};
use jpeg_encoder::{ColorType, Encoder, SamplingFactor};

fn encode(rgb: &[u8], sampling: SamplingFactor) -> Vec<u8> {
    let mut file = Vec::new();
    let mut encoder = Encoder::new(&mut file, 85);
    encoder.set_sampling_factor(sampling);
    encoder.encode(rgb, SIDE as u16, SIDE as u16, ColorType::Rgb).unwrap();
    file
}

fn main() {
    harness::run(|harness| {
        let rgb = picture(3);
        harness.operation("encode-420", &mut || encode(&rgb, SamplingFactor::R_4_2_0));
        harness.operation("encode-444", &mut || encode(&rgb, SamplingFactor::R_4_4_4));
    });
}
