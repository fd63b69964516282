//! The pass that brings a function into its normal form, so that a text diff shows only real differences.

use std::fmt;

use itertools::Itertools;
use slotmap::SecondaryMap;
use vplan_ir::normal::{self, Class, Node, Operand, Style};
use vplan_ir::{Block, CastOp, Effects, Function, Inst, InstKind, OpaqueKind, Scalar, Type, Value, ValueDef};

use crate::structure::is_marker;
use crate::{Arguments, Context, FunctionPass, Outcome, PassError, PipelineError};

/// The options of the pass `normalize`. By default, all but the first are on.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Normalize {
    /// Moves and sorts nothing.
    pub preserve_order: bool,
    /// Replaces the names that the user gave too.
    pub rename_all: bool,
    /// Gives short names even to instructions that feed an output.
    pub fold_all: bool,
    /// Sorts commutative operands and the inputs of phis.
    pub reorder_operands: bool,
}

impl Default for Normalize {
    fn default() -> Self {
        Self { preserve_order: false, rename_all: true, fold_all: true, reorder_operands: true }
    }
}

impl Normalize {
    pub(crate) fn new(arguments: &Arguments<'_>) -> Result<Self, PipelineError> {
        let [preserve, _, _, no_rename, _, no_fold, _, no_reorder] = arguments.options([
            "preserve-order",
            "no-preserve-order",
            "rename-all",
            "no-rename-all",
            "fold-all",
            "no-fold-all",
            "reorder-operands",
            "no-reorder-operands",
        ])?;
        Ok(Self { preserve_order: preserve, rename_all: !no_rename, fold_all: !no_fold, reorder_operands: !no_reorder })
    }

    /// Rewrites a function that [verifies](vplan_ir::verify). Its meaning stays the same.
    pub fn apply(self, function: &mut Function) {
        let is_open = |name: Option<&str>| self.rename_all || name.is_none();
        for (position, argument) in function.arguments().to_vec().into_iter().enumerate() {
            if is_open(function.value_name(argument)) {
                function.set_value_name(argument, &format!("a{position}"));
            }
        }
        let blocks = function.blocks().collect_vec();
        let values = blocks.iter().flat_map(|&block| function.insts(block)).copied().collect_vec();
        let graph = Graph {
            function,
            indices: values.iter().copied().zip(0..).collect(),
            positions: blocks.iter().copied().zip(0..).collect(),
        };
        let mut nodes = values.iter().map(|&value| graph.node(value)).collect_vec();
        for (node, &value) in nodes.iter_mut().zip(&values).filter(|_| !self.rename_all) {
            node.name = function.value_name(value).map(Into::into);
        }
        let mut end = 0;
        let ranges = blocks.iter().map(|&block| {
            let start = end;
            end += function.insts(block).len();
            start..end
        });
        let style = Style {
            moves: !self.preserve_order,
            sorts: self.reorder_operands && !self.preserve_order,
            folds: self.fold_all,
        };
        let form = normal::normalize(&nodes, &ranges.collect_vec(), style);

        for ((&block, order), name) in blocks.iter().zip(&form.order).zip(&form.block_names) {
            function.replace_insts(block, order.iter().map(|&index| values[index]).collect());
            if is_open(function.block_name(block)) {
                function.set_block_name(block, name);
            }
        }
        for ((&value, name), &swaps) in values.iter().zip(&form.names).zip(&form.swaps) {
            if function.ty(value) != Type::VOID && is_open(function.value_name(value)) {
                function.set_value_name(value, name);
            }
            function.inst_mut(value).into_iter().filter(|_| swaps).for_each(|inst| inst.operands.swap(0, 1));
            if let Some(phi) = function.inst(value).filter(|inst| inst.kind == InstKind::Phi && style.sorts) {
                let edges = phi.blocks.iter().copied().zip(phi.operands.iter().copied());
                let sorted = edges.sorted_by_key(|&(from, _)| function.block_name(from)).unzip();
                function
                    .inst_mut(value)
                    .into_iter()
                    .zip([sorted])
                    .for_each(|(phi, it)| (phi.blocks, phi.operands) = it);
            }
        }
    }
}

impl FunctionPass for Normalize {
    fn run(&self, function: &mut Function, _: &mut Context<'_>) -> Result<Outcome, PassError> {
        self.apply(function);
        Ok(Outcome { changed: true, ..Outcome::default() })
    }
}

struct Graph<'f> {
    function: &'f Function,
    indices: SecondaryMap<Value, usize>,
    positions: SecondaryMap<Block, usize>,
}

impl Graph<'_> {
    fn node(&self, value: Value) -> Node {
        let function = self.function;
        let inst = self.function.inst(value).expect("a block holds instructions");
        let class = match &inst.kind {
            InstKind::Phi => Class::Phi,
            InstKind::Opaque(opaque) if opaque.is_pad => Class::Output,
            _ if inst.is_terminator() => Class::Output,
            _ => Class::of(inst.effects()),
        };
        let mut operands = inst.operands.to_vec();
        if class == Class::Phi {
            operands = inst
                .blocks
                .iter()
                .zip(operands)
                .sorted_by_key(|&(&from, _)| self.positions[from])
                .map(|it| it.1)
                .collect();
        }
        Node {
            label: normal::hash(label(inst, function.ty(value))),
            class,
            operands: operands.into_iter().map(|operand| self.operand(operand)).collect(),
            commutes: inst.op().is_some_and(|op| op.is_commutative()),
            name: None,
            is_attached: inst.is_terminator() && self.is_attached(value, inst),
        }
    }

    /// A marker is followed by its branch. Some calls are followed by a return, with at most a bitcast between.
    fn is_attached(&self, value: Value, end: &Inst) -> bool {
        let body = self.function.block_of(value).into_iter().flat_map(|block| self.function.body(block).rev().skip(1));
        let before = body.map(|(_, inst)| inst).find(|inst| inst.op() != Some(CastOp::Bitcast.into()));
        let must_return = |inst: &Inst| {
            inst.effects().contains(Effects::CONVERGENT)
                || matches!(&inst.kind, InstKind::Opaque(it) if it.kind == OpaqueKind::LastCall)
        };
        before.is_some_and(|inst| is_marker(inst) || (end.kind == InstKind::Return && must_return(inst)))
    }

    fn operand(&self, value: Value) -> Operand {
        match self.function.def(value) {
            ValueDef::Inst(_) => Operand::Node(self.indices[value]),
            ValueDef::Argument(_) => Operand::Named(self.function.value_name(value).unwrap_or_default().into()),
            ValueDef::Opaque(_) => Operand::Constant("constant".into()),
            _ => Operand::Constant(self.function.show_constant(value)),
        }
    }
}

/// What an instruction does. The host's ids are left out, since they differ from file to file.
fn label(inst: &Inst, ty: Type) -> impl fmt::Display {
    fmt::from_fn(move |f| {
        match &inst.kind {
            InstKind::Gep(gep) => write!(f, "gep {:?}", gep.steps),
            InstKind::Load(access) | InstKind::MaskedLoad(access) => write!(f, "load {}", access.align),
            InstKind::Store(access) | InstKind::MaskedStore(access) => write!(f, "store {}", access.align),
            InstKind::DeclareScopes(_) => f.write_str("declare-scopes"),
            InstKind::Opaque(opaque) => write!(f, "{} {}", opaque.name, opaque.detail),
            InstKind::Op(op) => write!(f, "{op}"),
            plain => write!(f, "{plain:?}"),
        }?;
        if matches!(ty.element(), Scalar::Opaque(_)) { Ok(()) } else { write!(f, "{} {ty}", inst.flags) }
    })
}
