//! Watches a scalar run for what the function leaves open, and so learns which other outcomes are right too.
//!
//! Fast-math flags leave open the order of sums and products, and the sign of a zero. The bits of a NaN are always
//! open. Each float that this affects gets a [`Spread`], which follows it through later operations and through memory.
//! Everything else must be exact. Once a spread decides an integer or a branch, the run is in *doubt*: there is no
//! saying what else is right.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use vplan_ir::interpret::Lane;
use vplan_ir::{BinaryOp, Block, CastOp, Effects, Flags, Function, Inst, InstKind, Intrinsic, Op, Scalar, Value};

use super::reassociation::{Product, Sum};
use super::shape::moved_value;
use super::spread::{Operand, Spread, Unbounded};

/// Why a run is in doubt.
#[derive(Clone, Copy)]
pub enum Doubt {
    FastMath,
    NanBits,
    FrozenPoison,
}

impl Doubt {
    pub fn cause(self) -> &'static str {
        match self {
            Self::FastMath => "fast-math flags allow other results",
            Self::NanBits => "the bits of a NaN decide a result",
            Self::FrozenPoison => "poison is frozen to an arbitrary value",
        }
    }
}

impl From<Unbounded> for Doubt {
    fn from(_: Unbounded) -> Self {
        Self::FastMath
    }
}

impl From<Spread> for Doubt {
    fn from(spread: Spread) -> Self {
        if spread == Spread::AnyNan { Self::NanBits } else { Self::FastMath }
    }
}

/// The operations that made a float, if later ones may be reassociated with them.
#[derive(Clone, Copy)]
enum Chain {
    Sum(Sum),
    Product(Product),
}

/// What is known of a float besides its bits.
#[derive(Clone, Copy, Default)]
struct Shadow {
    spread: Option<Spread>,
    chain: Option<Chain>,
}

impl Shadow {
    fn is_empty(&self) -> bool {
        self.spread.is_none() && self.chain.is_none()
    }
}

/// What the run so far has left open.
#[derive(Default)]
pub struct Leeway {
    values: FxHashMap<Value, Shadow>,
    /// Stored floats, by address. They keep their chains, since vector code may hold them in registers.
    cells: BTreeMap<u64, (Scalar, Shadow)>,
    /// The block that was left last, and the phis after it, which all read before any is written.
    predecessor: Option<Block>,
    phis: Vec<(Value, Shadow)>,
    /// That of the function's result.
    pub result: Option<Spread>,
    /// The first doubt, and the instruction that raised it.
    pub doubt: Option<(Doubt, Value)>,
}

/// An instruction that has just run.
pub struct Step<'a> {
    pub function: &'a Function,
    pub value: Value,
    pub inst: &'a Inst,
    /// The first lane of its result, and of any value before it.
    pub result: Lane,
    pub lane: &'a dyn Fn(Value) -> Lane,
}

impl Leeway {
    /// The address, the type and the spread of each float in memory that has one.
    pub fn spreads(&self) -> impl Iterator<Item = (u64, Scalar, Spread)> {
        self.cells.iter().filter_map(|(&address, &(ty, shadow))| Some((address, ty, shadow.spread?)))
    }

    pub fn observe(&mut self, step: &Step<'_>) {
        if self.doubt.is_some() {
            return;
        }
        if step.inst.kind == InstKind::Phi {
            self.phi(step);
            return;
        }
        while let Some((phi, shadow)) = self.phis.pop() {
            self.set(phi, shadow);
        }
        if step.inst.is_terminator() {
            self.predecessor = step.function.block_of(step.value);
        }
        match self.shadow_of(step) {
            Ok(shadow) => self.set(step.value, shadow),
            Err(doubt) => self.doubt = Some((doubt, step.value)),
        }
    }

    fn get(&self, value: Value) -> Shadow {
        self.values.get(&value).copied().unwrap_or_default()
    }

    fn set(&mut self, value: Value, shadow: Shadow) {
        if !shadow.is_empty() {
            self.values.insert(value, shadow);
        } else if !self.values.is_empty() {
            self.values.remove(&value);
        }
    }

    fn phi(&mut self, step: &Step<'_>) {
        if !is_scalar_float(step, step.value) {
            return;
        }
        let incoming = self.predecessor.and_then(|block| step.inst.incoming(block));
        let shadow = incoming.map(|value| self.get(value)).unwrap_or_default();
        // Even the first value of an induction is worked out anew, as `start + 0 * step`.
        let sources = step.inst.operands.iter().filter_map(|&operand| step.function.inst(operand));
        let flags = sources.fold(step.inst.flags, |flags, source| flags | source.flags & Flags::REASSOC);
        self.phis.push((step.value, with_either_zero(shadow, flags, step)));
    }

    fn shadow_of(&mut self, step: &Step<'_>) -> Result<Shadow, Doubt> {
        let operands = &step.inst.operands;
        match step.inst.kind {
            InstKind::Load(_) => return self.load(step),
            InstKind::Store(_) => self.store(step)?,
            InstKind::Return => self.result = operands.first().and_then(|&result| self.get(result).spread),
            InstKind::Op(op) if !step.function.ty(step.value).is_vector() => return self.operation(op, step),
            _ if step.inst.effects().contains(Effects::HINT) => {}
            // Spreads are not followed into vectors that the source has.
            InstKind::MaskedLoad(_) | InstKind::MaskedStore(_) => refuse(self.spreads().map(|(.., spread)| spread))?,
            _ => refuse(operands.iter().filter_map(|&operand| self.get(operand).spread))?,
        }
        Ok(Shadow::default())
    }

    /// The cells that a load or a store touches, with the bytes that it moves.
    fn touched(&self, step: &Step<'_>) -> (std::ops::Range<u64>, Vec<(u64, Scalar, Shadow)>) {
        let start = (step.lane)(step.inst.operands[0]).unwrap_or(0);
        let end = start + u64::from(step.function.ty(moved_value(step.value, step.inst)).bits().div_ceil(8));
        let near = self.cells.range(start.saturating_sub(Scalar::F64.bytes())..end);
        let cells = near.map(|(&address, &(ty, shadow))| (address, ty, shadow));
        (start..end, cells.filter(|(address, ty, _)| address + ty.bytes() > start).collect())
    }

    fn load(&self, step: &Step<'_>) -> Result<Shadow, Doubt> {
        let (bytes, cells) = self.touched(step);
        if let [(address, ty, shadow)] = cells[..]
            && address == bytes.start
            && step.function.ty(step.value) == ty.into()
        {
            return Ok(shadow);
        }
        refuse(cells.iter().filter_map(|(.., shadow)| shadow.spread))?;
        Ok(Shadow::default())
    }

    fn store(&mut self, step: &Step<'_>) -> Result<(), Doubt> {
        let (bytes, cells) = self.touched(step);
        for (address, ty, shadow) in cells {
            let is_partly_left = address < bytes.start || bytes.end < address + ty.bytes();
            refuse(shadow.spread.filter(|_| is_partly_left))?;
            self.cells.remove(&address);
        }
        let stored = step.inst.operands[1];
        let shadow = self.get(stored);
        if !shadow.is_empty() {
            self.cells.insert(bytes.start, (step.function.ty(stored).element(), shadow));
        }
        Ok(())
    }

    fn operation(&self, op: Op, step: &Step<'_>) -> Result<Shadow, Doubt> {
        let Step { function, inst, .. } = step;
        let first = || (step.lane)(inst.operands[0]);
        let shadow = match op {
            Op::Freeze if first().is_none() => return Err(Doubt::FrozenPoison),
            Op::Freeze => self.get(inst.operands[0]),
            Op::Select if step.result.is_some() => self.get(inst.operands[if first() == Some(0) { 2 } else { 1 }]),
            Op::Select => Shadow::default(),
            _ if is_scalar_float(step, inst.operands[0]) => self.arithmetic(op, step)?,
            _ => Shadow::default(),
        };
        Ok(if function.ty(step.value).element().is_float() {
            with_either_zero(shadow, inst.flags, step)
        } else {
            shadow
        })
    }

    /// An operation on floats.
    fn arithmetic(&self, op: Op, step: &Step<'_>) -> Result<Shadow, Doubt> {
        let Step { function, inst, .. } = step;
        let from = function.ty(inst.operands[0]).element();
        let to = function.ty(step.value).element();
        let operand = |&value: &Value| Some(Operand { bits: (step.lane)(value)?, spread: self.get(value).spread });
        let Some(operands) = inst.operands.iter().map(operand).collect::<Option<Vec<_>>>() else {
            return Ok(Shadow::default());
        };

        if let Some(chain) = self.chain(op, inst, &operands, from) {
            let radius = match chain {
                Chain::Sum(sum) => sum.radius(from)?,
                Chain::Product(product) => product.radius(from)?,
            };
            let center = from.float_value(step.result.ok_or(Doubt::FastMath)?);
            return Ok(Shadow { spread: (radius > 0.0).then(|| Spread::around(center, radius)), chain: Some(chain) });
        }

        let Some(bits) = step.result else { return Ok(Shadow::default()) };
        let inherited = match operands.iter().find_map(|operand| operand.spread) {
            Some(cause) => Spread::of_result(op, from, to, &operands).map_err(|Unbounded| Doubt::from(cause))?,
            None => None,
        };
        let is_zero = |operand: &Operand| from.float_value(operand.bits) == 0.0;
        let own = match op {
            Op::Cast(CastOp::Bitcast) => None,
            _ if to.is_float() && to.float_value(bits).is_nan() => Some(Spread::AnyNan),
            // Even without flags, these may give either of two zeros.
            Op::Intrinsic(Intrinsic::MinNum | Intrinsic::MaxNum) if operands.iter().all(is_zero) => {
                (operands[0].bits != operands[1].bits).then_some(Spread::ANY_ZERO)
            }
            _ => None,
        };
        Ok(Shadow { spread: inherited.or(own), chain: None })
    }

    /// The sum or the product that an operation extends, if it may be reassociated.
    fn chain(&self, op: Op, inst: &Inst, operands: &[Operand], ty: Scalar) -> Option<Chain> {
        if !inst.flags.contains(Flags::REASSOC) {
            return None;
        }
        let sum = |position: usize| match self.get(inst.operands[position]).chain {
            Some(Chain::Sum(sum)) => sum,
            _ => Sum::of(operands[position], ty),
        };
        let product = |position: usize| match self.get(inst.operands[position]).chain {
            Some(Chain::Product(product)) => product,
            _ => Product::of(operands[position], ty),
        };
        match op {
            Op::Binary(BinaryOp::FAdd | BinaryOp::FSub) => Some(Chain::Sum(sum(0).join(sum(1)))),
            Op::Binary(BinaryOp::FMul) => Some(Chain::Product(product(0).join(product(1)))),
            Op::Intrinsic(Intrinsic::Fma | Intrinsic::FMulAdd) => {
                Some(Chain::Sum(Sum::of_product([operands[0], operands[1]], ty).join(sum(2))))
            }
            _ => None,
        }
    }
}

fn is_scalar_float(step: &Step<'_>, value: Value) -> bool {
    let ty = step.function.ty(value);
    ty.element().is_float() && !ty.is_vector()
}

/// Raises a doubt if there is any spread, in a place where it cannot be followed.
fn refuse(spreads: impl IntoIterator<Item = Spread>) -> Result<(), Doubt> {
    spreads.into_iter().next().map_or(Ok(()), |spread| Err(spread.into()))
}

/// Lets a result of zero have either sign, if the flags do.
fn with_either_zero(shadow: Shadow, flags: Flags, step: &Step<'_>) -> Shadow {
    let ty = step.function.ty(step.value).element();
    let is_zero = step.result.is_some_and(|bits| ty.float_value(bits) == 0.0);
    if !is_zero || !flags.intersects(Flags::NSZ | Flags::REASSOC) {
        return shadow;
    }
    let spread = match shadow.spread {
        Some(Spread::Between(low, high)) => Spread::Between(-low.abs(), high.abs()),
        _ => Spread::ANY_ZERO,
    };
    Shadow { spread: Some(spread), ..shadow }
}
