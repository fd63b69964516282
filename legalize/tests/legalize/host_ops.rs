//! A host's own operation is cut into its forms.

use vplan_ir::target::Price;
use vplan_ir::{HostForm, HostOp, InstKind, Scalar, Type};
use vplan_legalize::Contract;

use crate::support::{check, function, insts};

/// The lanes of each instruction that an operation with these forms becomes, on `ty`. A scalar has 1. `None` if it is illegal.
fn pieces(forms: &[u32], ty: Type, contract: &Contract) -> Option<Vec<u32>> {
    let elements = [Scalar::I16, Scalar::I32];
    let forms = forms.iter().map(|&lanes| HostForm::new(&elements, Scalar::I32, lanes, Price::FREE));
    let op = HostOp::new("scale", forms, |_, bits| 3 * bits[0] + bits[1]).unwrap();
    let before =
        function(&elements.map(|element| ty.with_element(element)), |ir, arguments| ir.host_op(&op, arguments));
    let after = check(&before, contract, 20)?;
    let own =
        insts(&after).filter(|(_, inst)| matches!(inst.kind, InstKind::Host(_))).map(|(value, _)| after.ty(value));
    Some(own.inspect(|&ty| assert!(op.form(&elements, ty).is_some(), "{after}")).map(Type::lanes).collect())
}

fn ints(lanes: u32) -> Type {
    Type::vector(Scalar::I32, lanes)
}

#[test]
fn the_widest_forms_come_first_and_then_scalars() {
    let wide = Contract::new(1024, |_, _, _| true);
    assert_eq!(pieces(&[1, 4, 8], ints(8), &wide).unwrap(), [8]);
    assert_eq!(pieces(&[1, 4, 8], ints(22), &wide).unwrap(), [8, 8, 4, 1, 1]);
    assert_eq!(pieces(&[1, 4], ints(1), &wide).unwrap(), [1]);
    assert_eq!(pieces(&[3], ints(6), &wide).unwrap(), [3, 3]);
}

#[test]
fn without_a_scalar_form_the_narrowest_is_padded() {
    let wide = Contract::new(1024, |_, _, _| true);
    assert_eq!(pieces(&[4, 8], ints(11), &wide).unwrap(), [8, 4]);
    assert_eq!(pieces(&[4, 8], ints(2), &wide).unwrap(), [4]);
    assert_eq!(pieces(&[4, 8], Scalar::I32.into(), &wide).unwrap(), [4]);
}

#[test]
fn a_form_that_the_contract_rules_out_gives_way_to_narrower_ones() {
    let scalar = Contract::new(1024, |_, inst, ty| !matches!(inst.kind, InstKind::Host(_)) || !ty.is_vector());
    assert_eq!(pieces(&[1, 2, 4], ints(4), &scalar).unwrap(), [1; 4]);
    assert_eq!(pieces(&[2, 4], ints(4), &scalar), None);

    // Arguments have to fit a register.
    let narrow = Contract::new(128, |_, _, _| true);
    let forms = [4, 8].map(|lanes| HostForm::new(&[Scalar::I32], Scalar::I32, lanes, Price::FREE));
    let op = HostOp::new("triple", forms, |_, bits| 3 * bits[0]).unwrap();
    let before = function(&[Scalar::Ptr.into()], |ir, arguments| {
        let access = vplan_ir::Access::aligned(4);
        let old = ir.load(ints(16), arguments[0], access);
        let new = ir.host_op(&op, &[old]);
        ir.store(arguments[0], new, access)
    });
    let after = check(&before, &narrow, 5).unwrap();
    assert_eq!(after.to_string().matches("<4 x i32> = host `triple`").count(), 4, "{after}");
    assert!(insts(&after).all(|(value, _)| after.ty(value).bits() <= 128), "{after}");
    // Each piece goes from its load to its store as it is.
    assert!(!after.to_string().contains("shuffle"), "{after}");
}
