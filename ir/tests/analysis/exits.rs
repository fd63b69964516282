//! Exit counts of a counter whose inclusive bound may be the greatest number, so that it never passes it.

use vplan_ir::analysis::{Atom, Cfg, Condition, Loops, Scev};
use vplan_ir::interpret::{Lane, evaluate};
use vplan_ir::{BinaryOp, Builder, Flags, Function, IntPredicate, Scalar, Type};

/// The count of the first exit of `for (i = 0; i <= bound; i += step) if (stop) break;`, in bytes, unless one of its
/// conditions is false. The addition has `nuw`.
fn count(bound: u64, step: Lane, has_break: bool) -> Lane {
    let mut function = Function::new("f", &[Scalar::I8, Scalar::I8, Scalar::BOOL].map(Type::from), Type::VOID);
    let (arguments, [entry, header, latch, after]) =
        (function.arguments().to_vec(), [(); 4].map(|()| function.add_block()));
    let mut b = Builder::new(&mut function, entry);
    let zero = b.int(Scalar::I8, 0);
    b.jump(header);
    b.block = header;
    let counter = b.phi(Scalar::I8, &[(entry, zero)]);
    let stays = b.op(IntPredicate::Ule, &[counter, arguments[0]]);
    b.branch(stays, latch, after);
    b.block = latch;
    let next = b.op_with(BinaryOp::Add, Flags::NUW, &[counter, arguments[1]]);
    b.add_incoming(counter, latch, next);
    _ = if has_break { b.branch(arguments[2], after, header) } else { b.jump(header) };
    b.block = after;
    b.ret(None);

    let cfg = Cfg::new(&function);
    let loops = Loops::new(&function, &cfg);
    let count = Scev::new(&function, &cfg, &loops, loops.ids()[0]).exit_count(header, false).unwrap();
    let leaf = |atom: &Atom| if *atom == Atom::Value(arguments[0]) { Some(bound) } else { step };
    let may_hold = |Condition { left, predicate, right }: &Condition| {
        let sides = [left.evaluate(&leaf), right.evaluate(&leaf)];
        evaluate((*predicate).into(), Flags::empty(), Scalar::I8, Scalar::BOOL, &sides) != Ok(Some(0))
    };
    count.last.evaluate(&leaf).filter(|_| count.conditions.iter().all(may_hold))
}

#[test]
fn flags_settle_the_count_only_of_the_one_way_out() {
    assert_eq!(count(100, Some(3), true), Some(34));
    assert_eq!(count(254, Some(3), false), Some(85));
    assert_eq!(count(255, Some(1), true), None);
}

#[test]
fn a_poison_step_does_not_hide_the_bound() {
    assert_eq!(count(255, None, true), None);
}
