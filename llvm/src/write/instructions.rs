//! Prints an instruction up to its attachments.

use std::fmt::{self, Display};

use itertools::Itertools;
use vplan_ir::{Flags, Gep, GepStep, Inst, InstKind, Op, Opaque, OpaqueKind, Scalar, Value};

use super::Printer;
use crate::flags::{self, Words};
use crate::lexer::Span;
use crate::source::Hole;

impl Printer<'_> {
    /// Starts the line that defines a value.
    pub(super) fn start(&mut self, value: Value) {
        match self.cx.names.value(value) {
            Some(name) => put!(self, "  %{name} = "),
            None => put!(self, "  "),
        }
    }

    /// Prints a line for a step on the way to a value, and gives its `%name`.
    pub(super) fn temporary(&mut self, stem: &str, operation: fmt::Arguments) -> String {
        let name = format!("%{}", self.fresh.make(stem));
        put!(self, "  {name} = {operation}\n");
        name
    }

    pub(super) fn instruction(&mut self, value: Value, inst: &Inst) {
        let cx = self.cx;
        let operands = inst.operands.as_slice();
        let ty = cx.function.ty(value);
        let flags = Words(inst.flags & flags::allowed(&inst.kind, ty));
        match &inst.kind {
            InstKind::Gep(gep) if gep.source_type.is_none() => return self.byte_gep(value, gep, operands, &flags),
            &InstKind::Target(target_inst) => return self.target_inst(value, target_inst, operands),
            &InstKind::Scalable(op) => return self.scalable(value, op, operands),
            _ if let Some(mask) = self.mask_of_triples(inst) => return self.access_triples(value, inst, mask),
            &InstKind::Limited(op) => return self.limited(value, op, operands, &flags),
            InstKind::Opaque(it) if it.kind == OpaqueKind::Count => return self.count(it.id.0, operands[0]),
            InstKind::Opaque(it) if it.kind == OpaqueKind::Probe => return put!(self, "  ; probe {}", it.id.0),
            _ => self.start(value),
        }
        let all = cx.all_typed(operands);
        let block = |index: usize| cx.block(inst.blocks[index]);
        match &inst.kind {
            InstKind::Op(Op::Binary(op)) => {
                put!(self, "{op}{flags} {}, {}", cx.typed(operands[0]), cx.value(operands[1]))
            }
            InstKind::Op(Op::ICmp(predicate)) => {
                put!(self, "icmp{flags} {predicate} {}, {}", cx.typed(operands[0]), cx.value(operands[1]))
            }
            InstKind::Op(Op::FCmp(predicate)) => {
                put!(self, "fcmp{flags} {predicate} {}, {}", cx.typed(operands[0]), cx.value(operands[1]))
            }
            InstKind::Op(Op::Cast(op)) => put!(self, "{op}{flags} {all} to {}", cx.ty(ty)),
            InstKind::Op(Op::Freeze) if inst.flags.contains(Flags::LAUNDER) => {
                put!(self, "call {} asm \"\", \"=r,0\"({all}) nounwind willreturn memory(none)", cx.ty(ty));
            }
            InstKind::Op(op @ (Op::FNeg | Op::Select | Op::Freeze)) => put!(self, "{op}{flags} {all}"),
            InstKind::Gep(gep) if let Some(id) = gep.source_type => {
                put!(self, "getelementptr{flags} {}, {all}", cx.ty(Scalar::Opaque(id).into()));
            }
            InstKind::Alloca { bytes, align } => match cx.source.allocas.get(&value) {
                Some((kind, span)) if *kind == inst.kind => put!(self, "alloca {}", cx.text(*span)),
                _ => put!(self, "alloca [{bytes} x i8], align {align}"),
            },
            InstKind::Load(access) => {
                // A plain load that leaves its object would be undefined behaviour.
                let volatile = if access.is_speculative { "volatile " } else { "" };
                put!(self, "load {volatile}{}, {all}, align {}", cx.ty(ty), access.align);
            }
            InstKind::Store(access) => {
                let volatile = if access.is_pinned { "volatile " } else { "" };
                put!(
                    self,
                    "store {volatile}{}, {}, align {}",
                    cx.typed(operands[1]),
                    cx.typed(operands[0]),
                    access.align
                );
            }
            InstKind::Extract => put!(self, "extractelement {all}"),
            InstKind::Insert => put!(self, "insertelement {all}"),
            InstKind::Shuffle(picks) => put!(self, "shufflevector {all}, {}", shuffle_mask(picks)),
            InstKind::Phi => {
                let edges = operands.iter().zip(&inst.blocks).format_with(", ", |(&operand, &from), emit| {
                    emit(&format_args!("[ {}, {} ]", cx.value(operand), cx.block(from)))
                });
                put!(self, "phi{flags} {} {edges}", cx.ty(ty));
            }
            InstKind::Merge => self.merge(&inst.blocks),
            InstKind::Jump => put!(self, "br label {}", block(0)),
            InstKind::Branch => put!(self, "br {all}, label {}, label {}", block(0), block(1)),
            InstKind::Switch => {
                put!(self, "switch {}, label {} [\n", cx.typed(operands[0]), block(0));
                for (index, &case) in operands.iter().enumerate().skip(1) {
                    put!(self, "    {}, label {}\n", cx.typed(case), block(index));
                }
                put!(self, "  ]");
            }
            InstKind::Return if operands.is_empty() => put!(self, "ret void"),
            InstKind::Return => put!(self, "ret {all}"),
            InstKind::Unreachable => put!(self, "unreachable"),
            InstKind::Host(op) => self.host_op(op, operands, ty),
            InstKind::Opaque(opaque) => self.opaque(opaque, inst),
            _ => self.call(value, inst),
        }
    }

    /// Address arithmetic that has no source type, as one `getelementptr` on bytes for each step.
    fn byte_gep(&mut self, value: Value, gep: &Gep, operands: &[Value], flags: &Words) {
        let cx = self.cx;
        let mut base = cx.typed(operands[0]).to_string();
        let mut ty = cx.function.ty(operands[0]);
        let mut last = format!("getelementptr{flags} i8, {base}");
        for (position, (step, &index)) in gep.steps.iter().zip(&operands[1..]).enumerate() {
            if position > 0 {
                base = format!("{} {}", cx.ty(ty), self.temporary("address", format_args!("{last}")));
            }
            let shape = cx.function.ty(index);
            ty = if shape.is_vector() { shape.with_element(Scalar::Ptr) } else { ty };
            last = match step {
                GepStep::Scaled(1) => format!("getelementptr{flags} i8, {base}, {}", cx.typed(index)),
                GepStep::Scaled(bytes) => format!("getelementptr{flags} [{bytes} x i8], {base}, {}", cx.typed(index)),
                GepStep::Field(bytes) if shape.is_vector() => {
                    format!("getelementptr{flags} i8, {base}, {} splat (i64 {bytes})", shape.with_element(Scalar::I64))
                }
                GepStep::Field(bytes) => format!("getelementptr{flags} i8, {base}, i64 {bytes}"),
            };
        }
        self.start(value);
        put!(self, "{last}");
    }

    /// The text that was read, with today's operands and successors in its holes.
    fn opaque(&mut self, opaque: &Opaque, inst: &Inst) {
        let cx = self.cx;
        let template = &cx.source.templates[opaque.id.0 as usize];
        let mut operands = 0;
        let mut blocks = 0;
        let mut copied = template.span.start;
        for &hole in &cx.source.holes[template.holes.clone()] {
            let (Hole::Operand(span) | Hole::Successor(span)) = hole;
            self.copy(Span::new(copied, span.start));
            copied = span.end;
            if let Hole::Operand(_) = hole {
                self.append(&cx.value(inst.operands[operands]).to_string());
                operands += 1;
            } else {
                put!(self, "{}", cx.block(inst.blocks[blocks]));
                blocks += 1;
            }
        }
        self.copy(Span::new(copied, template.span.end));
    }
}

/// Displays the mask of a `shufflevector`, with its type.
fn shuffle_mask(lanes: &[Option<u32>]) -> impl Display {
    fmt::from_fn(move |f| {
        if lanes.iter().all(|&lane| lane == Some(0)) {
            return write!(f, "<{} x i32> zeroinitializer", lanes.len());
        }
        let mask = lanes.iter().format_with(", ", |lane, emit| match lane {
            Some(lane) => emit(&format_args!("i32 {lane}")),
            None => emit(&"i32 poison"),
        });
        write!(f, "<{} x i32> <{mask}>", lanes.len())
    })
}
