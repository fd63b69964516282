//! The harness and the standard library alone. Its size is taken off that of the other programs.

fn main() {
    harness::run(|harness| harness.operation("picture", &mut || harness::picture(3)));
}
