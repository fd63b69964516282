//! Prints the instructions that are calls in LLVM, and declares their callees.

use std::fmt::{self, Display};

use itertools::Itertools;
use vplan_ir::{Access, Block, HostOp, Inst, InstKind, Op, Scalar, Type, Value};

use super::Printer;
use crate::flags::{self, Words};
use crate::lexer::{Lexer, Span, Token};
use crate::source::CallSource;
use crate::spelling::Quoted;

/// An argument as it is printed.
pub struct Argument {
    pub ty: String,
    /// Each with a space after it.
    pub attributes: String,
    pub value: String,
}

impl Argument {
    pub fn new(ty: impl Display, value: impl Display) -> Self {
        Self { ty: ty.to_string(), attributes: String::new(), value: value.to_string() }
    }
}

/// Displays a type as it stands in the name of an intrinsic, with the dot before it.
pub fn mangled(ty: Type) -> impl Display {
    fmt::from_fn(move |f| {
        f.write_str(".")?;
        if ty.is_vector() {
            write!(f, "{}v{}", if ty.is_scalable() { "nx" } else { "" }, ty.lanes())?;
        }
        if ty.element() == Scalar::Ptr { f.write_str("p0") } else { write!(f, "{}", ty.element()) }
    })
}

impl<'a> Printer<'a> {
    pub(super) fn argument(&self, value: Value) -> Argument {
        Argument::new(self.cx.ty(self.cx.function.ty(value)), self.cx.value(value))
    }

    /// The operands, in the order of LLVM's intrinsic.
    fn arguments(&self, inst: &Inst) -> Vec<Argument> {
        let mut arguments = inst.operands.iter().map(|&operand| self.argument(operand)).collect_vec();
        if let InstKind::MaskedStore(_) = inst.kind {
            arguments.swap(0, 1);
        }
        arguments
    }

    pub(super) fn call(&mut self, value: Value, inst: &Inst) {
        let mut arguments = self.arguments(inst);
        let cx = self.cx;
        let plain = CallSource::default();
        let source = cx.original(value).and_then(|_| cx.source.calls.get(&value)).unwrap_or(&plain);
        let ty = cx.function.ty(value);
        let type_of = |index: usize| cx.function.ty(inst.operands[index]);
        let mut result_attributes = cx.text(source.result_attributes);
        let callee = match &inst.kind {
            InstKind::Op(Op::Intrinsic(intrinsic)) => {
                let immediate = flags::immediate(*intrinsic);
                arguments.extend(immediate.map(|flag| Argument::new("i1", inst.flags.contains(flag))));
                let operand = intrinsic.changes_type().then(|| mangled(type_of(0)));
                format!("llvm.{intrinsic}{}{}", mangled(ty), operand.iter().format(""))
            }
            InstKind::Reduce(op) => format!("llvm.vector.reduce.{op}{}", mangled(type_of(inst.operands.len() - 1))),
            InstKind::SaveStack => "llvm.stacksave.p0".into(),
            InstKind::RestoreStack => "llvm.stackrestore.p0".into(),
            InstKind::Fence => format!("llvm.arithmetic.fence{}", mangled(ty)),
            InstKind::MaskedLoad(access) if access.is_packed => format!("llvm.masked.expandload{}", mangled(ty)),
            InstKind::MaskedStore(access) if access.is_packed => {
                format!("llvm.masked.compressstore{}", mangled(type_of(1)))
            }
            InstKind::MaskedLoad(_) => {
                let name = if type_of(0).is_vector() { "gather" } else { "load" };
                format!("llvm.masked.{name}{}{}", mangled(ty), mangled(type_of(0)))
            }
            InstKind::MaskedStore(_) => {
                let name = if type_of(0).is_vector() { "scatter" } else { "store" };
                format!("llvm.masked.{name}{}{}", mangled(type_of(1)), mangled(type_of(0)))
            }
            InstKind::DeclareScopes(list) => {
                arguments.push(Argument::new("metadata", format_args!("!{}", list.0)));
                "llvm.experimental.noalias.scope.decl".into()
            }
            InstKind::CallVariant(name) => {
                let callee = Quoted(name).to_string();
                result_attributes = self.calling_convention(&callee);
                callee
            }
            _ => return put!(self, "<unknown instruction>"),
        };
        for (argument, &span) in arguments.iter_mut().zip(&source.argument_attributes) {
            argument.attributes = spaced(cx.text(span));
        }
        if let [first, second, ..] = arguments.as_mut_slice()
            && inst.op().is_some_and(Op::is_commutative)
            && source.first_operand != Some(inst.operands[0])
        {
            match source.first_operand == Some(inst.operands[1]) {
                true => std::mem::swap(&mut first.attributes, &mut second.attributes),
                false => (first.attributes, second.attributes) = Default::default(),
            }
        }
        match &inst.kind {
            InstKind::MaskedLoad(access) if !access.is_packed => self.add_alignment(&callee, &mut arguments, 0, access),
            InstKind::MaskedStore(access) if !access.is_packed => {
                self.add_alignment(&callee, &mut arguments, 1, access)
            }
            _ => {}
        }
        let flags = Words(inst.flags & flags::allowed(&inst.kind, ty));
        put!(self, "{}call{flags} {}", spaced(cx.text(source.tail)), spaced(result_attributes));
        self.callee(ty, &callee, &arguments);
        if !source.attributes.is_empty() {
            put!(self, " {}", cx.text(source.attributes));
        }
    }

    /// Prints a host's own operation as a call. A form with no symbol gets one as an intrinsic does, from its types.
    pub(super) fn host_op(&mut self, op: &HostOp, operands: &[Value], ty: Type) {
        let types = operands.iter().map(|&operand| self.cx.function.ty(operand)).collect_vec();
        let elements = types.iter().map(|ty| ty.element()).collect_vec();
        let symbol = match op.form(&elements, ty).and_then(|form| form.symbol.as_deref()) {
            Some(symbol) => symbol.to_owned(),
            None if types.iter().all(|&operand| operand == ty) => format!("{}{}", op.name(), mangled(ty)),
            None => format!("{}{}{}", op.name(), mangled(ty), types.into_iter().map(mangled).format("")),
        };
        let callee = Quoted(&symbol).to_string();
        let arguments = operands.iter().map(|&operand| self.argument(operand)).collect_vec();
        let convention = spaced(self.calling_convention(&callee));
        put!(self, "call {convention}");
        self.callee(ty, &callee, &arguments);
        put!(self, " nounwind willreturn memory(none)");
    }

    /// Prints the marker of a structured construct.
    pub(super) fn merge(&mut self, blocks: &[Block]) {
        let cx = self.cx;
        let function = Quoted(&self.cx.function.name);
        let address =
            |&block: &Block| Argument::new("ptr", format_args!("blockaddress(@{function}, {})", cx.block(block)));
        let mut arguments = blocks.iter().map(address).collect_vec();
        if let [merge, next] = arguments.as_slice() {
            put!(self, "call void (...) @llvm.spv.loop.merge(ptr {}, ptr {})", merge.value, next.value);
            return self.declare("llvm.spv.loop.merge", "void", "...");
        }
        arguments.push(Argument::new("i32", 0));
        put!(self, "call ");
        self.callee(Type::VOID, "llvm.spv.selection.merge.p0", &arguments);
    }

    pub(super) fn declare(&mut self, callee: &str, result: impl Display, parameters: impl Display) {
        if self.cx.module.symbol(callee).is_none() && self.out.declarations.iter().all(|(name, _)| name != callee) {
            self.out.declarations.push((callee.into(), format!("declare {result} @{callee}({parameters})")));
        }
    }

    /// Prints `type @callee(arguments)`, and declares the callee if the module does not.
    pub(super) fn callee(&mut self, result: Type, callee: &str, arguments: &[Argument]) {
        let result = self.cx.ty(result);
        let list = arguments.iter().format_with(", ", |Argument { ty, attributes, value }, emit| {
            emit(&format_args!("{ty} {attributes}{value}"))
        });
        put!(self, "{result} @{callee}({list})");
        self.declare(callee, result, arguments.iter().map(|argument| &argument.ty).format(", "));
    }

    /// LLVM 19 to 22 all read the alignment as an argument, so that is the form to use unless the module has the same
    /// intrinsic in the form of LLVM 22, where it is an attribute.
    fn add_alignment(&self, callee: &str, arguments: &mut Vec<Argument>, address: usize, access: &Access) {
        let attributes = &mut arguments[address].attributes;
        let mut lexer = Lexer::new(attributes, 0);
        while lexer.token != Token::End && lexer.word() != "align" {
            lexer.advance();
        }
        let was_stated = lexer.token != Token::End;
        let after = Span::new(lexer.peek().peek().span.start, attributes.len() as u32).of(attributes);
        *attributes = [Span::new(0, lexer.span.start).of(attributes), after].concat();
        if self.cx.module.parameter_types(callee).is_none_or(|types| types.len() == 4) {
            arguments.insert(address + 1, Argument::new("i32", access.align));
        } else if access.align > 1 || was_stated {
            attributes.push_str(&format!("align {} ", access.align));
        }
    }

    /// The convention that the module declares a function with, if it is not C's.
    fn calling_convention(&self, callee: &str) -> &'a str {
        let module = self.cx.module;
        let prefix = module.symbol(callee).and_then(|symbol| symbol.function.as_ref()).map(|callee| callee.prefix);
        let mut words = prefix.unwrap_or_default().of(module.text).split_whitespace();
        words.find(|word| word.ends_with("cc") || word.ends_with("_pcs")).unwrap_or_default()
    }
}

fn spaced(words: &str) -> String {
    if words.is_empty() { String::new() } else { format!("{words} ") }
}
