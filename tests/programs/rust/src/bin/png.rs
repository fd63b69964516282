//! Encodes and decodes pictures of three and of four channels.

use harness::{SIDE, picture};
use png::{AdaptiveFilterType, ColorType, Compression, Decoder, Encoder, FilterType};

fn encode(pixels: &[u8], colours: ColorType, filter: FilterType, adaptive: AdaptiveFilterType) -> Vec<u8> {
    let mut file = Vec::new();
    let mut encoder = Encoder::new(&mut file, SIDE as u32, SIDE as u32);
    encoder.set_color(colours);
    encoder.set_compression(Compression::Fast);
    encoder.set_filter(filter);
    encoder.set_adaptive_filter(adaptive);
    encoder.write_header().unwrap().write_image_data(pixels).unwrap();
    file
}

fn decode(file: &[u8]) -> Vec<u8> {
    let mut reader = Decoder::new(file).read_info().unwrap();
    let mut pixels = vec![0; reader.output_buffer_size()];
    reader.next_frame(&mut pixels).unwrap();
    pixels
}

fn main() {
    harness::run(|harness| {
        let rgb = picture(3);
        let rgba = picture(4);
        harness
            .operation("encode", &mut || encode(&rgb, ColorType::Rgb, FilterType::Paeth, AdaptiveFilterType::Adaptive));
        for (name, pixels, colours, filter) in [
            ("decode-paeth", &rgb, ColorType::Rgb, FilterType::Paeth),
            ("decode-paeth-rgba", &rgba, ColorType::Rgba, FilterType::Paeth),
            ("decode-average", &rgb, ColorType::Rgb, FilterType::Avg),
        ] {
            let file = encode(pixels, colours, filter, AdaptiveFilterType::NonAdaptive);
            harness.operation(name, &mut || decode(&file));
        }
    });
}
