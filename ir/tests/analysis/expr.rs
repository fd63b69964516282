//! An expression in normal form has the value of the tree that it was built from.

use proptest::prelude::*;
use vplan_ir::analysis::{Atom, Expr};
use vplan_ir::{Function, Intrinsic, Scalar, Type, Value, low_bits, sign_extend};

const WIDTHS: &[u32] = &[1, 3, 8, 16, 32, 64];

/// A calculation that can be done at any width.
#[derive(Clone, Debug)]
enum Tree {
    Number(i64),
    Variable(usize),
    Add(Box<[Tree; 2]>),
    Sub(Box<[Tree; 2]>),
    Mul(Box<[Tree; 2]>),
    Min(Box<[Tree; 2]>),
    Times(Box<Tree>, i64),
    Frozen(Box<Tree>),
    /// Done at this width, then resized with this signedness.
    Resized(Box<Tree>, u32, bool),
}

fn tree() -> impl Strategy<Value = Tree> {
    let number = || prop_oneof![-4..=4i64, (0..64u32).prop_map(|power| 1 << power), any::<i64>()];
    let leaf = prop_oneof![1 => number().prop_map(Tree::Number), 2 => (0..3usize).prop_map(Tree::Variable)];
    leaf.prop_recursive(5, 16, 2, move |inner| {
        let (one, two) = (inner.clone().prop_map(Box::new), [inner.clone(), inner].prop_map(Box::new));
        prop_oneof![
            2 => two.clone().prop_map(Tree::Add),
            1 => two.clone().prop_map(Tree::Sub),
            1 => two.clone().prop_map(Tree::Mul),
            1 => two.prop_map(Tree::Min),
            2 => (one.clone(), number()).prop_map(|(tree, by)| Tree::Times(tree, by)),
            1 => one.clone().prop_map(Tree::Frozen),
            5 => (one, prop::sample::select(WIDTHS), any::<bool>())
                .prop_map(|(tree, bits, signed)| Tree::Resized(tree, bits, signed)),
        ]
    })
}

fn variables() -> Vec<Value> {
    Function::new("f", &[Scalar::I64.into(); 3], Type::VOID).arguments().to_vec()
}

impl Tree {
    fn expr(&self, bits: u32) -> Expr {
        match self {
            Self::Number(number) => Expr::int(bits, *number),
            Self::Variable(index) => Expr::atom(bits, Atom::Value(variables()[*index])),
            Self::Add(pair) => &pair[0].expr(bits) + &pair[1].expr(bits),
            Self::Sub(pair) => &pair[0].expr(bits) - &pair[1].expr(bits),
            Self::Mul(pair) => &pair[0].expr(bits) * &pair[1].expr(bits),
            Self::Min(pair) => Expr::op(Intrinsic::UMin, pair[0].expr(bits), pair[1].expr(bits)),
            Self::Times(tree, by) => tree.expr(bits).times(*by),
            Self::Frozen(tree) => tree.expr(bits).frozen(),
            Self::Resized(tree, from, signed) => tree.expr(*from).resized(bits, *signed),
        }
    }

    fn value(&self, bits: u32, inputs: &[u64; 3]) -> u64 {
        let of = |tree: &Self| tree.value(bits, inputs);
        low_bits(bits)
            & match self {
                Self::Number(number) => *number as u64,
                Self::Variable(index) => inputs[*index],
                Self::Add(pair) => of(&pair[0]).wrapping_add(of(&pair[1])),
                Self::Sub(pair) => of(&pair[0]).wrapping_sub(of(&pair[1])),
                Self::Mul(pair) => of(&pair[0]).wrapping_mul(of(&pair[1])),
                Self::Min(pair) => of(&pair[0]).min(of(&pair[1])),
                Self::Times(tree, by) => of(tree).wrapping_mul(*by as u64),
                Self::Frozen(tree) => of(tree),
                Self::Resized(tree, from, true) => sign_extend(tree.value(*from, inputs), *from) as u64,
                Self::Resized(tree, from, false) => tree.value(*from, inputs),
            }
    }
}

proptest! {
    #![proptest_config(crate::seeded(4000))]

    #[test]
    fn the_normal_form_keeps_the_value(tree in tree(), bits in prop::sample::select(WIDTHS), inputs: [u64; 3]) {
        let leaf = |atom: &Atom| Some(inputs[variables().iter().position(|&value| *atom == Atom::Value(value))?]);
        let (expr, wanted) = (tree.expr(bits), tree.value(bits, &inputs));
        prop_assert_eq!((expr.bits(), expr.evaluate(&leaf)), (bits, Some(wanted)));
        prop_assert!(wanted.trailing_zeros() >= expr.trailing_zeros());
        let zeros = expr.trailing_zeros().min(bits - 1);
        prop_assert_eq!(expr.high_bits(zeros).evaluate(&leaf), Some(wanted >> zeros));
    }

    #[test]
    fn equal_polynomials_compare_equal(trees in [tree(), tree(), tree()], bits in prop::sample::select(WIDTHS), k: i8) {
        let [a, b, c] = &trees.map(|tree| tree.expr(bits));
        prop_assert_eq!(&(a + b) + c, &(c + b) + a);
        prop_assert_eq!(&(a * b) * c, &(c * b) * a);
        prop_assert_eq!(a * &(b - c), &(a * b) - &(c * a));
        prop_assert_eq!((&(a + b) - b).plus(k.into()).distance_from(a), Some(sign_extend(k as u64, bits)));
        let (some, others) = a.partition(|term| term.coefficient % 2 == 0);
        prop_assert_eq!(&(&some + &others), a);
    }
}
