//! Turns the text of one function into IR.
//!
//! The parser of an instruction collects its operands in the order of the text, and says what kind it would be. It
//! becomes that kind if all of its types and flags are modelled, and an opaque instruction otherwise.

mod attachments;
mod calls;
mod constants;
mod control;
mod intrinsics;
mod libm;
mod library;
mod locals;
mod memory;
mod operations;
mod promises;
mod short_pointers;

use std::borrow::Cow;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use vplan_ir::{
    Block, Effects, Flags, Function, HostId, Inst, InstKind, Meaning, Opaque, OpaqueKind, Scalar, Type, Value,
    ValueAttrs, VectorVariant,
};

use self::locals::Locals;
pub use self::promises::touches_shared_memory;
use crate::error::{Fault, Parse, quote};
use crate::lexer::{Lexer, Span, Token};
use crate::source::{CallSource, Hole, InstSource, Shape, Template};
use crate::types::Ty;
use crate::{Cause, FunctionSource, Module, ReadError, ReadFunction, flags};

impl Module<'_> {
    /// Reads a function and verifies it.
    pub fn read_function(&self, index: usize) -> Result<ReadFunction, ReadError> {
        self.read_and_verify(index).map_err(|fault| fault.locate(self.text))
    }

    fn read_and_verify(&self, index: usize) -> Parse<ReadFunction> {
        let definition = &self.definitions[index];
        let mut reader = Reader::new(self, index)?;
        reader.lexer = Lexer::new(&self.text[..definition.span.end as usize], definition.body);
        reader.body()?;
        let Reader { mut function, mut source, .. } = reader;
        vplan_ir::verify(&function).map_err(|error| {
            let culprit = error.value.or_else(|| function.insts(error.block?).first().copied());
            let offset = culprit.and_then(|value| source.insts.get(value)).map(|source| source.offset);
            invalid(offset.unwrap_or(definition.span.start), &error.to_string())
        })?;
        promises::keep_true_promises(&mut function, &mut source);
        Ok(ReadFunction { function, source })
    }
}

struct Reader<'m, 't> {
    module: &'m Module<'t>,
    lexer: Lexer<'t>,
    function: Function,
    source: FunctionSource,
    locals: Locals<'t>,
    type_ids: FxHashMap<Ty, HostId>,
    globals: FxHashMap<&'t str, Value>,
    /// The constant expressions, by their text.
    spelled: FxHashMap<(Type, &'t str), Value>,
    /// The members of each access group.
    access_groups: FxHashMap<u32, Vec<Value>>,
    draft: Draft<'t>,
}

/// What is known of the instruction being read.
#[derive(Default)]
struct Draft<'t> {
    operands: SmallVec<[Value; 3]>,
    blocks: SmallVec<[Block; 2]>,
    flags: Flags,
    has_unknown_flags: bool,
    attrs: ValueAttrs,
    // For a modelled instruction:
    /// The operands that the IR keeps, if it does not keep all in the order of the text.
    order: Option<&'static [usize]>,
    /// Flags that were arguments.
    immediate_flags: Flags,
    alloca: Option<(InstKind, Span)>,
    call: Option<Box<CallSource>>,
    // For an opaque one:
    name: Cow<'t, str>,
    effects: Effects,
    is_terminator: bool,
    is_pad: bool,
    keeps_no_pointer: bool,
    is_inline: bool,
    variants: Vec<VectorVariant>,
    meaning: Option<Meaning>,
    time: Option<vplan_ir::target::Cycles>,
}

/// The kind that an instruction has if its types and flags allow, and the type of its result.
type Parsed = (Option<InstKind>, Type);

/// The kind of an opaque instruction, unless it is a plain call or nothing special.
fn special_kind(name: &str) -> Option<OpaqueKind> {
    let starts_with = |prefix: &str| name.starts_with(prefix);
    Some(match name.split_once(' ') {
        _ if name == "alloca" => OpaqueKind::Alloca,
        _ if name == "invoke" => OpaqueKind::Call(None),
        Some(("invoke", callee)) => OpaqueKind::Call(Some(callee.into())),
        _ if starts_with("call llvm.experimental.constrained.") => OpaqueKind::StrictFloat,
        _ if starts_with("call llvm.experimental.deoptimize") => OpaqueKind::LastCall,
        _ if starts_with("call llvm.spv.loop.merge") || starts_with("call llvm.spv.selection.merge") => {
            OpaqueKind::Merge
        }
        _ => return None,
    })
}

impl<'m, 't> Reader<'m, 't> {
    /// A reader that has been through the function's header.
    fn new(module: &'m Module<'t>, index: usize) -> Parse<Self> {
        let definition = &module.definitions[index];
        let mut lexer = Lexer::new(module.text, definition.span.start);
        let header = module.header(&mut lexer)?;
        let mut reader = Self {
            module,
            lexer,
            function: Function::new("", &[], Type::VOID),
            source: FunctionSource { index, ..FunctionSource::default() },
            locals: Locals::default(),
            type_ids: FxHashMap::default(),
            globals: FxHashMap::default(),
            spelled: FxHashMap::default(),
            access_groups: FxHashMap::default(),
            draft: Draft::default(),
        };
        let arguments: Vec<Type> = header.parameters.iter().map(|(ty, ..)| reader.lower(ty)).collect();
        reader.function = Function::new(&definition.name, &arguments, reader.lower(&header.result.0));
        reader.function.attrs = definition.attributes.traits.function_attrs();
        reader.function.attrs.profile = definition.attributes.profile.and_then(|node| module.profile(node));
        reader.function.attrs.has_short_pointers = module.types.data_layout.has_short_pointers();
        reader.function.alias_oracle = Some(module.tuples.clone());
        for (position, &(_, parameter, span)) in header.parameters.iter().enumerate() {
            let value = reader.function.arguments()[position];
            let name = reader.define_argument(value, span)?;
            reader.source.arguments.push((name, span));
            reader.set_attrs(value, parameter.attrs);
        }
        Ok(reader)
    }

    fn body(&mut self) -> Parse<()> {
        loop {
            let block = self.define_block()?;
            while !self.instruction(block)? {}
            if self.lexer.token == Token::RightBrace || self.lexer.word() == "uselistorder" {
                break;
            }
        }
        // These describe the old uses, so a rewritten function does without them.
        while self.lexer.eat_word("uselistorder") {
            while !self.lexer.starts_line() {
                self.lexer.skip()?;
            }
        }
        self.lexer.expect(Token::RightBrace, "`}`")?;
        self.locals.check_all_defined(self.module.text)?;
        self.finish_loop_hints();
        Ok(())
    }

    /// Reads an instruction with the records before it, and says whether it ends the block.
    fn instruction(&mut self, block: Block) -> Parse<bool> {
        let records = self.debug_records()?;
        let offset = self.lexer.span.start;
        let mut result = None;
        if self.lexer.token == Token::Local {
            result = Some(self.lexer.span);
            self.lexer.advance();
            self.lexer.expect(Token::Equals, "`=`")?;
        }
        let start = self.lexer.span.start;
        let first_hole = self.source.holes.len();
        let (kind, ty) = self.operation(block)?;
        let span = self.lexer.since(start);
        let attachments = self.attachments()?;

        let kind = kind.filter(|kind| self.can_model(kind, ty));
        let mut draft = std::mem::take(&mut self.draft);
        let mut inst = Inst::new(InstKind::Phi, &[]);
        (inst.operands, inst.blocks, inst.location) = (draft.operands, draft.blocks, attachments.location);
        if let Some(kind) = kind {
            (inst.kind, inst.flags) = (kind, draft.flags | draft.immediate_flags);
            if let Some(order) = draft.order {
                inst.operands = order.iter().map(|&position| inst.operands[position]).collect();
            }
            attachments.fill_access(&mut inst.kind);
            self.source.holes.truncate(first_hole);
        } else {
            let mut opaque = Opaque::new(HostId(self.source.templates.len() as u32), &draft.name, draft.effects);
            opaque.kind = special_kind(&draft.name).unwrap_or(opaque.kind);
            opaque.is_terminator = draft.is_terminator;
            opaque.is_pad = draft.is_pad;
            opaque.variants = draft.variants;
            if !draft.name.starts_with("call") && !draft.is_terminator {
                // Such as the index of an `extractvalue`, which follows its last operand.
                let last =
                    self.source.holes[first_hole..].last().map(|(Hole::Operand(it) | Hole::Successor(it))| it.end);
                opaque.detail = Span::new(last.unwrap_or(span.end), span.end).of(self.module.text).into();
            }
            opaque.keeps_no_pointer = draft.keeps_no_pointer;
            opaque.is_inline = draft.is_inline;
            opaque.meaning = draft.meaning;
            opaque.time = draft.time;
            (inst.kind, draft.call) = (InstKind::Opaque(Arc::new(opaque)), None);
            let holes = first_hole..self.source.holes.len();
            self.source.templates.push(Template { span, holes, location: inst.location });
        }

        draft.call.iter_mut().for_each(|call| call.first_operand = inst.operands.first().copied());
        let shape = Shape::of(&inst.kind, ty);
        let is_terminator = inst.is_terminator();
        let (value, name) = self.define_inst(result, offset, inst, ty)?;
        self.function.place(value, block, self.function.insts(block).len());
        self.set_attrs(value, draft.attrs);
        self.attach(value, &attachments, is_terminator);
        let source =
            InstSource { offset, name, shape, ends_block: is_terminator, records, attachments: attachments.span };
        self.source.insts.insert(value, source);
        if let Some(alloca) = draft.alloca {
            self.source.allocas.insert(value, alloca);
        }
        if let Some(call) = draft.call {
            self.source.calls.insert(value, *call);
        }
        Ok(is_terminator)
    }

    fn can_model(&self, kind: &InstKind, ty: Type) -> bool {
        let is_modelled = |ty: Type| !matches!(ty.element(), Scalar::Opaque(_));
        matches!(kind, InstKind::Phi | InstKind::Return)
            || !self.draft.has_unknown_flags
                && (self.draft.flags.is_empty() || flags::allowed(kind, ty).contains(self.draft.flags))
                && is_modelled(ty)
                && self.draft.operands.iter().all(|&operand| is_modelled(self.function.ty(operand)))
                && (!self.function.attrs.has_short_pointers || self.fits_short_pointers(kind, ty))
    }

    fn set_attrs(&mut self, value: Value, mut attrs: ValueAttrs) {
        if attrs != ValueAttrs::default() {
            attrs.range = attrs.range.filter(|_| self.function.ty(value).element().is_int());
            *self.function.value_attrs_mut(value) = attrs;
        }
    }

    #[inline]
    fn ty(&mut self) -> Parse<Ty> {
        self.module.types.parse(&mut self.lexer)
    }

    #[inline]
    fn lower(&mut self, ty: &Ty) -> Type {
        self.module.types.model(ty).unwrap_or_else(|| Scalar::Opaque(self.type_id(ty)).into())
    }

    fn type_id(&mut self, ty: &Ty) -> HostId {
        self.type_ids.get(ty).copied().unwrap_or_else(|| {
            let id = HostId(self.source.types.len() as u32);
            self.source.types.push(ty.clone());
            self.type_ids.insert(ty.clone(), id);
            id
        })
    }

    /// Takes a comma, unless it starts the attachments.
    fn more(&mut self) -> bool {
        if self.lexer.token != Token::Comma {
            return false;
        }
        let next = self.lexer.peek();
        let is_more = next.token != Token::MetaName;
        if is_more {
            self.lexer = next;
        }
        is_more
    }

    fn wrong_type(&self, name: Span, actual: &str, expected: &str) -> Fault {
        let actual = quote(actual);
        let expected = quote(expected);
        Fault::new(name.start, Cause::WrongType { name: quote(name.of(self.module.text)), actual, expected })
    }

    fn type_name(&self, ty: Type) -> String {
        self.module.types.display_model(ty, &self.source.types).to_string()
    }
}

fn invalid(offset: u32, rule: &str) -> Fault {
    Fault::new(offset, Cause::Invalid(rule.into()))
}
