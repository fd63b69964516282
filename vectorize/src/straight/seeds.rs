//! Where trees start. Each kind of seed finds its own candidates in a block, and tries them.

mod inserts;
mod stores;
mod sums;

use vplan_ir::Block;

use super::Driver;

pub(super) fn try_all(driver: &mut Driver<'_, '_>, block: Block) {
    stores::try_all(driver, block);
    sums::try_all(driver, block);
    inserts::try_all(driver, block);
}
