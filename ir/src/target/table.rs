//! The measured cost tables, and their reader. `docs/targets.md` has the format.

use std::fmt;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::{Cycles, Price, Unit, Work};
use crate::{BinaryOp, CastOp, FloatPredicate, GroupSum, IntPredicate, Intrinsic, Op, ReduceOp, Scalar};

pub(super) const SSE2: &str = include_str!("../../costs/sse2.txt");
pub(super) const SSE4: &str = include_str!("../../costs/sse4.txt");
pub(super) const AVX: &str = include_str!("../../costs/avx.txt");
pub(super) const AVX2: &str = include_str!("../../costs/avx2.txt");
pub(super) const AVX2_INTEL: &str = include_str!("../../costs/avx2-intel.txt");
pub(super) const ZEN3: &str = include_str!("../../costs/zen3.txt");
pub(super) const AVX512_256: &str = include_str!("../../costs/avx512-256.txt");
pub(super) const AVX512: &str = include_str!("../../costs/avx512.txt");
pub(super) const AVX512_INTEL: &str = include_str!("../../costs/avx512-intel.txt");
pub(super) const ZEN4: &str = include_str!("../../costs/zen4.txt");
pub(super) const NEON: &str = include_str!("../../costs/neon.txt");
pub(super) const NEOVERSE_V1: &str = include_str!("../../costs/neoverse-v1.txt");
pub(super) const NEOVERSE_V2: &str = include_str!("../../costs/neoverse-v2.txt");
pub(super) const APPLE: &str = include_str!("../../costs/apple.txt");
pub(super) const SVE: &str = include_str!("../../costs/sve.txt");
pub(super) const SVE_V1: &str = include_str!("../../costs/sve-v1.txt");
pub(super) const SVE_V2: &str = include_str!("../../costs/sve-v2.txt");
pub(super) const RVV: &str = include_str!("../../costs/rvv.txt");
pub(super) const RVV_FIXED: &str = include_str!("../../costs/rvv-fixed.txt");
pub(super) const WASM: &str = include_str!("../../costs/wasm.txt");

#[derive(Default)]
pub(super) struct Table {
    rows: FxHashMap<(Work, Scalar), Range<usize>>,
    cells: Vec<Price>,
}

impl Table {
    /// The rows of all `texts`. A later row replaces an earlier one.
    pub fn read(texts: &[&'static str]) -> Self {
        let mut table = Self::default();
        for line in texts.iter().flat_map(|text| text.lines()).filter(|line| !line.starts_with('#')) {
            table.add_row(line).unwrap_or_else(|| panic!("a built-in cost table has the bad row {line:?}"));
        }
        table
    }

    /// The prices for 1, 2, 4 ... lanes. Empty if there is no such row.
    pub fn row(&self, work: Work, element: Scalar) -> &[Price] {
        self.rows.get(&(work, element)).map_or(&[], |cells| &self.cells[cells.clone()])
    }

    fn add_row(&mut self, line: &str) -> Option<()> {
        let (label, cells) = line.split_once(':')?;
        let (element, work) = label.split_once(' ')?;
        let start = self.cells.len();
        for cell in cells.split('|') {
            self.cells.push(match cell.trim_ascii() {
                "-" => Price::IMPOSSIBLE,
                "=" => *self.cells[start..].last()?,
                cell => read_price(cell)?,
            });
        }
        self.rows.insert((read_work(work)?, read_scalar(element)?), start..self.cells.len());
        Some(())
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} rows", self.rows.len())
    }
}

fn read_price(cell: &str) -> Option<Price> {
    let mut words = cell.split_ascii_whitespace();
    let mut price = Price::FREE;
    price.latency = Cycles::whole(words.next()?.parse().ok()?);
    words.try_fold(price, |price, word| {
        let letter = char::from(word.as_bytes()[0]);
        let time = word.get(1..)?;
        let unit = Unit::ALL.iter().copied().find(|unit| unit.letter() == letter)?;
        Some(price.with(unit, Cycles(time.parse().ok()?)))
    })
}

fn read_scalar(name: &str) -> Option<Scalar> {
    match name {
        "f32" => Some(Scalar::F32),
        "f64" => Some(Scalar::F64),
        _ => name.strip_prefix('i')?.parse().ok().map(Scalar::Int),
    }
}

fn read_work(name: &str) -> Option<Work> {
    let intrinsic = |name| Intrinsic::from_name(name).map(Op::from);
    Some(match name.split_once(' ').unwrap_or((name, "")) {
        ("load", "") => Work::Load,
        ("store", "") => Work::Store,
        ("masked-load", "") => Work::MaskedLoad,
        ("masked-store", "") => Work::MaskedStore,
        ("gather", "") => Work::Gather,
        ("scatter", "") => Work::Scatter,
        ("deinterleave", fields) => Work::Deinterleave(fields.parse().ok()?),
        ("interleave", fields) => Work::Interleave(fields.parse().ok()?),
        ("broadcast", "") => Work::Broadcast,
        ("reverse", "") => Work::Reverse,
        ("splice", "") => Work::Splice,
        ("unpack", "") => Work::Unpack,
        ("pack", "") => Work::Pack,
        ("reduce", op) => Work::Reduce(ReduceOp::from_name(op)?),
        ("test-mask", "") => Work::TestMask,
        ("abs-diff-bytes", "") => Work::GroupSum(GroupSum::AbsDiffBytes),
        ("dot-words", "") => Work::GroupSum(GroupSum::DotWords),
        ("dot-signed-bytes", "") => Work::GroupSum(GroupSum::DotSignedBytes),
        ("dot-unsigned-bytes", "") => Work::GroupSum(GroupSum::DotUnsignedBytes),
        ("dot-mixed-bytes", "") => Work::GroupSum(GroupSum::DotMixedBytes),
        ("branch", "") => Work::Branch,
        ("strided-load", "") => Work::StridedLoad,
        ("strided-store", "") => Work::StridedStore,
        ("first-fault-load", "") => Work::FirstFaultLoad,
        ("compress", "") => Work::Compress,
        ("slide-up", "") => Work::SlideUp,
        ("active-lanes", "") => Work::ActiveLanes,
        ("ordered-sum", "") => Work::OrderedSum,
        ("fneg", "") => Work::Op(Op::FNeg),
        ("select", "") => Work::Op(Op::Select),
        ("icmp", predicate) => Work::Op(IntPredicate::from_name(predicate)?.into()),
        ("fcmp", predicate) => Work::Op(FloatPredicate::from_name(predicate)?.into()),
        (op, "by constant") => Work::ByConstant(BinaryOp::from_name(op)?),
        (op, "") => Work::Op(BinaryOp::from_name(op).map(Op::from).or_else(|| intrinsic(op))?),
        (op, result) => {
            let op = CastOp::from_name(op).map(Op::from).or_else(|| intrinsic(op))?;
            Work::Convert(op, read_scalar(result.strip_prefix("to ")?)?)
        }
    })
}
