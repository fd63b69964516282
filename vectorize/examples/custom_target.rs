//! Describes a machine of one's own, and vectorizes for it.

mod common;

use vplan_ir::Scalar;
use vplan_ir::target::{Cycles, Price, Target, Unit, Work};

/// A small signal processor: 64-bit vectors, one instruction in a cycle, and no masks.
fn price(work: Work, element: Scalar, lanes: u32) -> Price {
    let instruction = Price::FREE.with(Unit::Issue, Cycles::whole(1));
    match work {
        Work::MaskedLoad | Work::MaskedStore | Work::Gather | Work::Scatter | Work::GroupSum(_) => Price::IMPOSSIBLE,
        Work::Pack | Work::Unpack | Work::Reduce(_) => instruction * lanes,
        _ => instruction * (element.bits() * lanes).div_ceil(64),
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut target = Target::custom("dsp", 64, price);
    target.vector_registers = 8;

    let mut function = common::triple();
    let outcome = vplan_vectorize::vectorize(&mut function, &target)?;
    println!("{function}\n{:#?}", outcome.remarks);
    assert_eq!(outcome.remarks[0].decision.as_ref().map(|decision| decision.vf), Some(2));
    common::check(&function, 101)
}

#[test]
fn it_runs() {
    main().unwrap();
}
