//! Which pairs of accesses may conflict.

use std::sync::Arc;

use vplan_ir::analysis::Aliasing;
use vplan_ir::{
    Access, AliasOracle, AliasTag, Builder, CastOp, Effects, Flags, Function, Global, HostId, Inst, InstKind,
    IntPredicate, Op, Opaque, Scalar, Scope, ScopeList, Type, Value, ValueDef,
};

const PLAIN: Access = Access::aligned(1);

/// Tag 0 aliases all others. Bit `n` of a list is scope `n`; scopes 0 and 1 share a domain, and 2 has its own.
#[derive(Debug)]
struct Oracle(Vec<Vec<Scope>>);

impl AliasOracle for Oracle {
    fn tags_may_alias(&self, a: AliasTag, b: AliasTag) -> bool {
        a == b || a.0 == 0 || b.0 == 0
    }

    fn stores_change_tags(&self) -> bool {
        true
    }

    fn scopes(&self, list: ScopeList) -> &[Scope] {
        &self.0[list.0 as usize]
    }
}

/// A function of two plain pointers and two no-alias ones.
fn function() -> Function {
    let mut function = Function::new("f", &[Scalar::Ptr.into(); 4], Type::VOID);
    function.add_block();
    (2..4).for_each(|position| function.value_attrs_mut(function.arguments()[position]).no_alias = true);
    let list = |bits: u32| (0..3).filter(|id| bits >> id & 1 == 1).map(|id| Scope { id, domain: id / 2 }).collect();
    function.alias_oracle = Some(Arc::new(Oracle((0..8).map(list).collect())));
    function
}

fn may_conflict(function: &Function, accesses: [(Value, Access); 2], renewed: &[ScopeList]) -> bool {
    let escapes = vplan_ir::analysis::Escapes::default();
    let aliasing = Aliasing::new(function, &escapes);
    let [a, b] = accesses.map(|(pointer, access)| aliasing.footprint(pointer, &access, renewed));
    assert_eq!(aliasing.may_conflict(&a, &b), aliasing.may_conflict(&b, &a));
    aliasing.may_conflict(&a, &b)
}

/// Whether accesses through the two pointers that `make` gives may conflict.
fn pointers(make: impl FnOnce(&mut Builder<'_>, [Value; 4]) -> [Value; 2]) -> bool {
    let mut function = function();
    let (entry, arguments) = (function.entry().unwrap(), function.arguments().try_into().unwrap());
    let pair = make(&mut Builder::new(&mut function, entry), arguments);
    may_conflict(&function, pair.map(|pointer| (pointer, PLAIN)), &[])
}

fn offset(b: &mut Builder<'_>, base: Value) -> Value {
    let index = b.int(Scalar::I64, 3);
    b.ptr_add(base, index, 4, Flags::empty())
}

fn either(b: &mut Builder<'_>, first: Value, second: Value) -> Value {
    let condition = b.op(IntPredicate::Ult, &[first, second]);
    b.op(Op::Select, &[condition, first, second])
}

fn slot(b: &mut Builder<'_>) -> Value {
    b.push(Inst::new(InstKind::Alloca { bytes: 64, align: 8 }, &[]), Scalar::Ptr)
}

fn global(b: &mut Builder<'_>, is_distinct: bool, is_constant: bool) -> Value {
    let mut global = Global::new("g");
    (global.is_distinct, global.is_constant) = (is_distinct, is_constant);
    b.function.add_value(ValueDef::Global(global), Scalar::Ptr.into())
}

fn call(b: &mut Builder<'_>, operands: &[Value]) -> Value {
    let opaque = Opaque::new(HostId(0), "call", Effects::UNKNOWN);
    b.push(Inst::new(InstKind::Opaque(opaque.into()), operands), Scalar::Ptr)
}

#[test]
fn arguments() {
    assert!(pointers(|_, [p, q, ..]| [p, q]));
    assert!(!pointers(|_, [p, _, r, _]| [p, r]));
    assert!(!pointers(|b, [.., r, s]| [offset(b, r), s]));
    assert!(pointers(|b, [.., r, _]| [offset(b, r), r]));
    assert!(!pointers(|b, [p, _, r, s]| [either(b, p, r), s]));
    assert!(pointers(|b, [p, q, r, _]| [either(b, p, r), q]));
    assert!(pointers(|b, [p, _, r, _]| [either(b, p, r), r]));
}

#[test]
fn objects() {
    assert!(!pointers(|b, _| [slot(b), slot(b)]));
    assert!(!pointers(|b, [p, ..]| [slot(b), p]));
    assert!(!pointers(|b, _| [global(b, true, false), global(b, true, false)]));
    assert!(pointers(|b, _| [global(b, true, false), global(b, false, false)]));
    assert!(pointers(|b, [p, ..]| [global(b, true, false), p]));
    assert!(!pointers(|b, [p, ..]| [global(b, true, true), p]));
    assert!(!pointers(|b, [.., r, _]| [global(b, true, false), r]));
    assert!(pointers(|b, _| {
        let base = global(b, true, false);
        [base, b.function.add_value(ValueDef::GlobalOffset { base, bytes: 8 }, Scalar::Ptr.into())]
    }));
}

#[test]
fn a_pointer_that_escapes_can_come_back() {
    type Use = fn(&mut Builder<'_>, Value, Value) -> Value;
    let uses: [(Use, bool); 7] = [
        (|b, local, _| b.load(Scalar::I8, local, PLAIN), false),
        (|b, local, other| b.store(local, other, PLAIN), false),
        (|b, local, other| b.op(IntPredicate::Eq, &[local, other]), false),
        (|b, local, other| b.store(other, local, PLAIN), true),
        (|b, local, _| b.cast(CastOp::PtrToInt, local, Scalar::I64), true),
        (|b, local, _| b.op(Op::Freeze, &[local]), true),
        (|b, local, _| call(b, &[local]), true),
    ];
    for ((apply, escapes), is_slot) in itertools::iproduct!(uses, [false, true]) {
        let conflicts = pointers(|b, [p, q, r, _]| {
            let local = if is_slot { slot(b) } else { r };
            let inner = offset(b, local);
            let derived = either(b, q, inner);
            apply(b, derived, p);
            [local, b.load(Scalar::Ptr, p, PLAIN)]
        });
        assert_eq!(conflicts, escapes);
    }
}

#[test]
fn origins_are_followed_round_a_loop_but_not_forever() {
    assert!(!pointers(|b, [p, _, r, _]| {
        let phi = b.phi(Scalar::Ptr, &[(b.block, r)]);
        let next = offset(b, phi);
        b.add_incoming(phi, b.block, next);
        [next, p]
    }));
    assert!(pointers(|b, [.., r, _]| [(0..200).fold(r, |pointer, _| offset(b, pointer)), r]));
}

#[test]
fn tags() {
    let conflict = |function: &Function, tags: [Option<u32>; 2]| {
        let accesses = tags.map(|tag| {
            let mut access = PLAIN;
            access.tag = tag.map(AliasTag);
            (function.arguments()[0], access)
        });
        may_conflict(function, accesses, &[])
    };
    let mut function = function();
    assert!(!conflict(&function, [Some(1), Some(2)]));
    assert!([Some(1), Some(0), None].into_iter().all(|other| conflict(&function, [Some(1), other])));
    function.alias_oracle = None;
    assert!(conflict(&function, [Some(1), Some(2)]));
}

#[test]
fn scopes() {
    let function = function();
    let conflict = |inside: u32, excluded: u32, renewed: u32| {
        let (mut a, mut b, pointer) = (PLAIN, PLAIN, function.arguments()[0]);
        (a.scopes, b.excluded_scopes) = (Some(ScopeList(inside)), Some(ScopeList(excluded)));
        may_conflict(&function, [(pointer, a), (pointer, b)], &[ScopeList(renewed)])
    };
    assert!(!conflict(0b001, 0b001, 0));
    assert!(conflict(0b001, 0b110, 0));
    assert!(conflict(0, 0b111, 0));
    assert!(conflict(0b011, 0b001, 0), "every scope of the domain must be excluded");
    assert!(!conflict(0b111, 0b100, 0), "one domain is enough");
    assert!(conflict(0b001, 0b001, 0b001), "a renewed scope says nothing across iterations");
    assert!(conflict(0b011, 0b011, 0b001));
    assert!(!conflict(0b101, 0b101, 0b001));
}
