//! Encodes and decodes.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use harness::{picture, repeat};

fn main() {
    harness::run(|harness| {
        let data = picture(3);
        let text = STANDARD.encode(&data);
        harness.operation("encode", &mut || repeat(4, &mut || STANDARD.encode(&data)).into_bytes());
        harness.operation("decode", &mut || repeat(4, &mut || STANDARD.decode(&text).unwrap()));
    });
}
