//! Checksums of one long input, and of many short ones.

use adler2::{Adler32, adler32_slice};
use harness::{picture, repeat};

fn main() {
    harness::run(|harness| {
        let data = picture(3);
        harness.operation("long", &mut || repeat(8, &mut || adler32_slice(&data)).to_le_bytes().to_vec());
        let in_pieces = &mut || {
            let mut sum = Adler32::new();
            data.chunks(std::hint::black_box(203)).for_each(|piece| sum.write_slice(piece));
            sum.checksum()
        };
        harness.operation("pieces", &mut || repeat(4, in_pieces).to_le_bytes().to_vec());
    });
}
