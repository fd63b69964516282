//! Where trees start. Each kind of seed finds its own candidates in a block, and tries them.

mod group_sums;
mod inserts;
mod joins;
mod phis;
mod results;
mod slices;
mod stores;
mod sums;

use vplan_ir::Block;

use super::driver::Driver;

/// Tries the seeds of these blocks. Those that say most about the order of the lanes come first.
pub(super) fn try_all(driver: &mut Driver<'_, '_>, blocks: &[Block]) {
    let function = driver.slp.subject.function;
    for &block in blocks {
        stores::try_all(driver, block);
        inserts::try_all(driver, block);
        joins::try_all(driver, block);
    }
    for &block in blocks {
        sums::try_all(driver, block);
    }
    // The scalars beside a loop vectorizer's vectors are its counters and addresses.
    let has_vectors = |block: Block| function.insts(block).iter().any(|&value| function.ty(value).is_vector());
    let open: Vec<Block> =
        blocks.iter().copied().filter(|&block| driver.takes_vectors(block) || !has_vectors(block)).collect();
    for &block in &open {
        phis::try_all(driver, block);
    }
    for &block in &open {
        results::try_all(driver, block);
    }
}
