//! What the long runs rely on, so that it cannot go stale between them.

use vplan_fuzz::{check_reader, faulty_sources};

#[test]
fn every_planted_fault_fits_the_source() {
    let sources = faulty_sources().unwrap();
    assert!(sources.iter().all(|(_, text)| text.contains("VPLAN_PLANTED_FAULT")));
}

#[test]
fn the_reader_takes_every_prefix_of_a_module() {
    let text = b"define i32 @twice(i32 %x) {\n  %y = shl nsw i32 %x, 1 ; \xc3\xa9\n  ret i32 %y\n}\n";
    (0..=text.len()).for_each(|end| check_reader(&text[..end]).unwrap());
}
