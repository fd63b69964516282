//! Guesses what each pointer of a function points to, from the accesses that are made through it.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use vplan_ir::{BinaryOp, Function, GepStep, Inst, InstKind, Op, Scalar, Value, ValueDef, sign_extend};

use super::heap::{self, HeapAddress};
use super::polls;

/// Where an access goes, counted from some pointer.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Reach {
    /// The part that is constant.
    pub offset: i64,
    /// The least step of the part that varies, if there is one; 0 if the step is not known.
    pub stride: Option<u64>,
}

/// Something that is read or written through a pointer.
#[derive(Clone)]
pub struct Field {
    pub reach: Reach,
    pub element: Scalar,
    pub align: u64,
    /// The loads and stores of it.
    pub accesses: Vec<Value>,
}

impl Field {
    /// For an array, the bytes from one element to the next.
    pub fn stride(&self) -> Option<u64> {
        let size = self.element.bytes();
        self.reach.stride.map(|stride| if stride >= size && stride.is_multiple_of(size) { stride } else { size })
    }
}

/// The fields behind each argument, global and loaded pointer of a function.
pub struct Shapes<'f> {
    pub function: &'f Function,
    /// In the order that the function first names them.
    pub globals: Vec<Value>,
    fields: FxHashMap<Value, Vec<Field>>,
    /// What is compared with an address that is held as an integer.
    ends: FxHashSet<Value>,
    /// The loads that give the start of a [heap](super::heap), and those that give its size.
    pub heap_bases: FxHashSet<Value>,
    pub heap_sizes: FxHashSet<Value>,
    /// In a function with a heap, the loads that decide whether it [calls its host](super::polls), each with a value for which it does not.
    pub quiet: FxHashMap<Value, u64>,
}

impl<'f> Shapes<'f> {
    pub fn new(function: &'f Function) -> Self {
        let insts = || function.blocks().flat_map(|block| function.body(block));
        let global = |&operand: &Value| match function.def(operand) {
            // The interpreter lays out a table by itself.
            ValueDef::Global(global) if global.table.is_none() => Some(operand),
            ValueDef::GlobalOffset { base, .. } => Some(*base),
            _ => None,
        };
        let globals = insts().flat_map(|(_, inst)| &inst.operands).filter_map(global).unique().collect();
        let mut fields: FxHashMap<Value, Vec<Field>> = FxHashMap::default();
        let counts = heap::counts(function);
        let mut heap_bases = FxHashSet::default();
        let mut heap_offsets = FxHashSet::default();
        for (value, inst) in insts() {
            let (InstKind::Load(access) | InstKind::Store(access)) = inst.kind else { continue };
            let element = function.ty(moved_value(value, inst)).element();
            let roots = match HeapAddress::of(function, inst.operands[0]) {
                Some(HeapAddress { base, extended, mut pointers }) => {
                    heap_bases.insert(base);
                    heap_offsets.insert(extended);
                    pointers.retain(|pointer| !counts.contains(pointer));
                    pointers.push(base);
                    pointers.into_iter().map(|root| (root, Reach { offset: 0, stride: Some(0) })).collect()
                }
                None => roots(function, inst.operands[0]),
            };
            for (root, reach) in roots {
                let field = Field { reach, element, align: access.align, accesses: vec![value] };
                fields.entry(root).or_default().push(field);
            }
        }
        let is_address = |value: Value| roots(function, value).iter().any(|(root, _)| fields.contains_key(root));
        let compared =
            insts().filter(|(_, inst)| matches!(inst.op(), Some(Op::ICmp(_)))).map(|(_, inst)| &inst.operands);
        let ends = compared.filter(|sides| sides.iter().any(|&side| is_address(side))).flatten().copied().collect();
        let heap_sizes = heap::sizes(function, &heap_offsets);
        let quiet = if heap_bases.is_empty() { FxHashMap::default() } else { polls::quiet_values(function) };
        Self { function, globals, fields, ends, heap_bases, heap_sizes, quiet }
    }

    /// Whether a value is a 32-bit offset into the heap, which stands for a pointer.
    pub fn is_heap_pointer(&self, value: Value) -> bool {
        !self.heap_bases.is_empty() && self.function.ty(value) == Scalar::I32.into() && self.is_address(&[value])
    }

    /// Whether values of an integer type hold an address, as they do in Cranelift's IR.
    pub fn is_address(&self, values: &[Value]) -> bool {
        values.iter().any(|value| self.fields.contains_key(value) || self.ends.contains(value))
    }

    /// The fields behind values that all hold one pointer. Arrays come first.
    pub fn behind(&self, pointers: &[Value]) -> Vec<Field> {
        let mut merged: Vec<Field> = Vec::new();
        for field in pointers.iter().filter_map(|pointer| self.fields.get(pointer)).flatten() {
            match merged.iter_mut().find(|known| (known.reach, known.element) == (field.reach, field.element)) {
                Some(known) => {
                    known.accesses.extend(&field.accesses);
                    known.align = known.align.max(field.align);
                }
                None => merged.push(field.clone()),
            }
        }
        merged.sort_by_key(|field| (field.reach.stride.is_none(), field.reach.offset));
        merged
    }
}

/// What a load gives or a store takes.
pub fn moved_value(access: Value, inst: &Inst) -> Value {
    if matches!(inst.kind, InstKind::Store(_)) { inst.operands[1] } else { access }
}

/// Whether an integer looks like an offset, and not like the address that it is added to.
fn is_index(function: &Function, value: Value) -> bool {
    let is_constant = |&value: &Value| function.constant_bits(value).is_some();
    function.inst(value).map_or(is_constant(&value), |inst| match inst.kind {
        InstKind::Op(op) => matches!(op, Op::Cast(_) | Op::Binary(BinaryOp::Mul | BinaryOp::Shl)),
        InstKind::Phi => inst.operands.iter().any(is_constant),
        _ => false,
    })
}

/// The pointers that an address is made from by arithmetic and choices.
fn roots(function: &Function, address: Value) -> Vec<(Value, Reach)> {
    let mut pending = vec![(address, Reach::default())];
    let mut seen = FxHashSet::default();
    let mut roots = Vec::new();
    while let Some((value, mut reach)) = pending.pop() {
        match function.def(value) {
            _ if !seen.insert(value) => {}
            ValueDef::GlobalOffset { base, bytes } => {
                pending.push((*base, Reach { offset: reach.offset.wrapping_add(*bytes), ..reach }));
            }
            // An offset from null is an address that is held as an integer.
            ValueDef::Inst(Inst { kind: InstKind::Gep(_), operands, .. })
                if let &[base, address] = operands.as_slice()
                    && function.constant_bits(base).is_some() =>
            {
                pending.push((address, reach));
            }
            ValueDef::Inst(Inst {
                kind: InstKind::Op(Op::Binary(op @ (BinaryOp::Add | BinaryOp::Sub))),
                operands,
                ..
            }) => {
                let base = usize::from(*op == BinaryOp::Add && is_index(function, operands[0]));
                match function.constant_bits(operands[1 - base]).filter(|_| *op == BinaryOp::Add) {
                    Some(bytes) => reach.offset = reach.offset.wrapping_add(bytes as i64),
                    None => reach.stride = reach.stride.or(Some(0)),
                }
                pending.push((operands[base], reach));
            }
            ValueDef::Inst(Inst { kind: InstKind::Gep(gep), operands, .. }) => {
                for (&step, &index) in gep.steps.iter().zip(&operands[1..]) {
                    let constant = function.constant_bits(index);
                    match (step, constant.map(|bits| sign_extend(bits, function.ty(index).element().bits()))) {
                        (GepStep::Field(bytes), _) => reach.offset = reach.offset.wrapping_add(bytes as i64),
                        (GepStep::Scaled(scale), Some(index)) => {
                            reach.offset = reach.offset.wrapping_add(index.wrapping_mul(scale as i64));
                        }
                        (GepStep::Scaled(scale), None) => reach.stride = Some(reach.stride.unwrap_or(scale).min(scale)),
                    }
                }
                pending.push((operands[0], reach));
            }
            ValueDef::Inst(Inst { kind: InstKind::Op(Op::Select), operands, .. }) => {
                pending.extend(operands[1..].iter().map(|&operand| (operand, reach)));
            }
            ValueDef::Inst(Inst { kind: InstKind::Phi, operands, .. }) => {
                let reach = Reach { stride: reach.stride.or(Some(0)), ..reach };
                pending.extend(operands.iter().map(|&operand| (operand, reach)));
            }
            _ => roots.push((value, reach)),
        }
    }
    roots
}
