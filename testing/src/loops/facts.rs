//! Tells a function what a host would know about it: alias tags and scopes, globals, calls and hints. Each is true on
//! the case's inputs, and none changes what the function does, so [`without_facts`] can take them all away again.

use std::sync::Arc;

use fastrand::Rng;
use itertools::Itertools;
use petgraph::unionfind::UnionFind;
use rustc_hash::FxHashMap;
use vplan_ir::analysis::Cfg;
use vplan_ir::interpret::Trap;
use vplan_ir::{
    AliasOracle, AliasTag, BinaryOp, Flags, Function, Global, Goal, InstKind, Op, Scalar, Scope, ScopeList, Value,
    ValueDef,
};

use super::Input;
use super::source::Signature;
use crate::calls;

/// Accesses of different classes never meet. List `2k` has the scope of class `k`, and list `2k + 1` all others.
#[derive(Debug)]
struct Classes(Vec<Vec<Scope>>);

impl AliasOracle for Classes {
    fn tags_may_alias(&self, a: AliasTag, b: AliasTag) -> bool {
        a == b
    }

    fn stores_change_tags(&self) -> bool {
        true
    }

    fn scopes(&self, list: ScopeList) -> &[Scope] {
        &self.0[list.0 as usize]
    }
}

pub(super) fn with_facts(
    plain: &Function,
    signature: &Signature,
    inputs: &[Input],
    mut rng: Rng,
) -> Result<Function, Trap> {
    let mut function = plain.clone();
    let cfg = Cfg::new(plain);
    let insts = plain.blocks().flat_map(|block| plain.insts(block)).copied().collect_vec();
    let goes_back = |block| plain.successors(block).iter().any(|&to| cfg.dominates(to, block));
    let latches = plain
        .blocks()
        .filter(|&block| goes_back(block))
        .filter_map(|block| Some(plain.terminator(block)?.0))
        .collect_vec();
    if signature.converts_in_place || rng.u8(..100) < 20 {
        let styles = [Style::Tags, Style::Scopes, Style::Independence];
        let style = if signature.converts_in_place { Style::Tags } else { styles[rng.usize(..styles.len())] };
        add_alias_facts(&mut function, style, &insts, &latches, inputs, &mut rng)?;
    }
    if rng.u8(..100) < 15 {
        add_globals(&mut function, &mut rng);
    }
    if rng.u8(..100) < 20 {
        insts.iter().for_each(|&value| add_call(&mut function, value, &mut rng));
    }
    if rng.u8(..100) < 70 {
        insts.iter().for_each(|&value| calls::call_library(&mut function, value));
    }
    if rng.u8(..100) < 20 {
        latches.iter().for_each(|&latch| add_hints(&mut function, latch, &mut rng));
        function.attrs.goal = if rng.u8(..4) == 0 { Goal::Size } else { Goal::Speed };
        (function.attrs.sanitized, function.attrs.must_progress) = (rng.u8(..4) == 0, rng.bool());
    }
    Ok(function)
}

/// The same function in a form that can be interpreted and compiled with no host behind it.
pub fn without_facts(function: &Function) -> Function {
    let function = &calls::inlined(function);
    let mut plain = function.clone();
    plain.alias_oracle = None;
    for &value in function.blocks().flat_map(|block| function.insts(block)) {
        let Some(inst) = plain.inst_mut(value) else { continue };
        inst.operands.iter_mut().for_each(|operand| *operand = argument_behind(function, *operand).unwrap_or(*operand));
        if let InstKind::Load(access)
        | InstKind::Store(access)
        | InstKind::MaskedLoad(access)
        | InstKind::MaskedStore(access) = &mut inst.kind
        {
            (access.tag, access.scopes, access.excluded_scopes) = (None, None, None);
        }
        if let Some(old) = plain.take_loop_hints(value) {
            let hints = plain.loop_hints_mut(value);
            (hints.must_progress, hints.is_vectorized) = (old.must_progress, old.is_vectorized);
        }
    }
    plain
}

/// The argument that a global stands for.
pub(crate) fn argument_behind(function: &Function, value: Value) -> Option<Value> {
    let ValueDef::Global(global) = function.def(value) else { return None };
    Some(function.arguments()[global.name.strip_prefix("argument")?.parse::<usize>().ok()?])
}

/// How a host says that accesses are apart.
#[derive(Clone, Copy, PartialEq)]
enum Style {
    /// As types do in C: a store may overwrite what has been read as another type.
    Tags,
    Scopes,
    Independence,
}

/// How a run has used one byte so far.
#[derive(Default)]
struct ByteUse {
    /// The first access to it, and that one's iteration.
    first: usize,
    iteration: u64,
    /// The latest store to it.
    writer: Option<usize>,
    /// Whether another iteration has met it.
    is_shared: bool,
}

/// Puts accesses that meet in one byte into one class, and finds whether any iteration depends on another.
fn add_alias_facts(
    function: &mut Function,
    style: Style,
    insts: &[Value],
    latches: &[Value],
    inputs: &[Input],
    rng: &mut Rng,
) -> Result<(), Trap> {
    let is_access = |&value: &Value| {
        function.inst(value).is_some_and(|inst| matches!(inst.kind, InstKind::Load(_) | InstKind::Store(_)))
    };
    let accesses = insts.iter().copied().filter(is_access).collect_vec();
    let mut classes = UnionFind::<usize>::new(accesses.len());
    let mut is_independent = true;
    for input in inputs {
        let mut bytes: FxHashMap<u64, ByteUse> = FxHashMap::default();
        let mut iteration = 0;
        input.trace(function, |value, inst, operands, _| {
            iteration += u64::from(latches.contains(&value));
            let (Some(size), &[Some(address), ..]) = (super::input::accessed_bytes(function, value), operands) else {
                return;
            };
            let position = accesses.iter().position(|&access| access == value).unwrap_or_default();
            for byte in address..address + size {
                let used = bytes.entry(byte).or_insert(ByteUse { first: position, iteration, ..ByteUse::default() });
                let met = if style == Style::Tags { used.writer } else { Some(used.first) };
                classes.union(met.unwrap_or(position), position);
                if matches!(inst.kind, InstKind::Store(_)) {
                    used.writer = Some(position);
                }
                used.is_shared |= used.iteration != iteration;
                is_independent &= !(used.writer.is_some() && used.is_shared);
            }
        })?;
    }
    let count = accesses.len() as u32;
    let list = |list: u32| {
        (0..count).filter(|&id| (id == list / 2) == list.is_multiple_of(2)).map(|id| Scope { id, domain: 0 }).collect()
    };
    function.alias_oracle = Some(Arc::new(Classes((0..2 * count).map(list).collect())));
    for (&value, class) in accesses.iter().zip(classes.into_labeling()).filter(|_| rng.u8(..10) > 0) {
        let Some(InstKind::Load(access) | InstKind::Store(access)) =
            function.inst_mut(value).map(|inst| &mut inst.kind)
        else {
            continue;
        };
        let class = class as u32;
        match style {
            Style::Tags => access.tag = Some(AliasTag(class)),
            Style::Scopes => {
                (access.scopes, access.excluded_scopes) = (Some(ScopeList(2 * class)), Some(ScopeList(2 * class + 1)))
            }
            Style::Independence if is_independent => {
                latches.iter().for_each(|&latch| function.loop_hints_mut(latch).independent_accesses.push(value))
            }
            Style::Independence => {}
        }
    }
    Ok(())
}

/// Makes some pointer arguments globals. Of those that may share a buffer, only one is distinct.
fn add_globals(function: &mut Function, rng: &mut Rng) {
    let mut has_shared = false;
    let insts = function.blocks().flat_map(|block| function.insts(block)).copied().collect_vec();
    for (position, argument) in function.arguments().to_vec().into_iter().enumerate() {
        if function.ty(argument).element() != Scalar::Ptr || rng.u8(..3) == 0 {
            continue;
        }
        let mut global = Global::new(&format!("argument{position}"));
        let mut attrs = function.value_attrs(argument);
        global.is_distinct = std::mem::take(&mut attrs.no_alias) || !std::mem::replace(&mut has_shared, true);
        let global = function.add_value(ValueDef::Global(global), Scalar::Ptr.into());
        *function.value_attrs_mut(global) = attrs;
        for &value in &insts {
            let operands = function.inst_mut(value).into_iter().flat_map(|inst| &mut inst.operands);
            operands.filter(|operand| **operand == argument).for_each(|operand| *operand = global);
        }
    }
}

/// Makes a call of a subtraction, unless it may be the step of a phi.
fn add_call(function: &mut Function, value: Value, rng: &mut Rng) {
    let Some(inst) =
        function.inst(value).filter(|inst| matches!(inst.op(), Some(Op::Binary(BinaryOp::Sub | BinaryOp::FSub))))
    else {
        return;
    };
    let is_step = function.inst(inst.operands[0]).is_some_and(|left| left.kind == InstKind::Phi);
    let is_vector = function.ty(value).is_vector();
    if let Some(inst) = function.inst_mut(value).filter(|_| !is_step && !is_vector) {
        let variants = [&[][..], &[2], &[4], &[2, 4, 8]][rng.usize(..4)];
        (inst.kind, inst.flags) = (InstKind::Opaque(calls::call(variants)), Flags::empty());
    }
}

fn add_hints(function: &mut Function, latch: Value, rng: &mut Rng) {
    if function.inst(latch).is_some_and(|inst| inst.blocks.len() == 2) && rng.bool() {
        function.set_branch_weights(latch, &[1 << rng.u32(..10), 1 << rng.u32(..10)]);
    }
    let hints = function.loop_hints_mut(latch);
    hints.vectorize = rng.bool().then_some(true);
    hints.width = rng.bool().then(|| [2, 4, 8, 16, 3, 128][rng.usize(..6)]);
    hints.interleave = rng.bool().then(|| rng.u32(1..=5));
    hints.fold_tail = rng.bool().then(|| rng.bool());
}
