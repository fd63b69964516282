//! Decodes a picture, in colour and in grey.

use harness::{SIDE, picture};
use jpeg_decoder::Decoder;
use jpeg_encoder::{ColorType, Encoder};

fn encode(pixels: &[u8], width: usize, colours: ColorType) -> Vec<u8> {
    let mut file = Vec::new();
    Encoder::new(&mut file, 85).encode(pixels, width as u16, (SIDE * SIDE / width) as u16, colours).unwrap();
    file
}

fn main() {
    harness::run(|harness| {
        // The decoder hands wider pictures to other threads, whose time would not be counted.
        let colour = encode(&picture(3), 128, ColorType::Rgb);
        let grey = encode(&picture(1), 128, ColorType::Luma);
        harness.operation("decode", &mut || Decoder::new(&colour[..]).decode().unwrap());
        harness.operation("decode-grey", &mut || Decoder::new(&grey[..]).decode().unwrap());
    });
}
