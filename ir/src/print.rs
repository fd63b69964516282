//! A function as text, for people to read in failure reports. Nothing reads it back.

use std::fmt::{self, Display, Formatter};

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::{Block, Constant, Function, GepStep, Inst, InstKind, Scalar, Type, Value, ValueDef, sign_extend};

/// Values and blocks are numbered in layout order, after their names. A malformed function prints too, with `?` for
/// what it lacks.
impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let printer = Printer::new(self);
        let arguments = self.arguments().iter().map(|&argument| printer.argument(argument)).join(", ");
        writeln!(f, "function {}({arguments}) -> {} {{", self.name, self.result)?;
        for block in self.blocks() {
            writeln!(f, "{}:", printer.block(block))?;
            for &value in self.insts(block) {
                writeln!(f, "  {}", printer.line(value))?;
            }
        }
        f.write_str("}")
    }
}

impl Function {
    /// The line that shows an instruction in the function's text. It takes as long as numbering all of them.
    pub fn show_inst(&self, value: Value) -> String {
        Printer::new(self).line(value)
    }

    /// The text of a constant or a global's address.
    pub fn show_constant(&self, value: Value) -> String {
        Printer { function: self, values: FxHashMap::default(), blocks: FxHashMap::default() }.value(value)
    }
}

struct Printer<'f> {
    function: &'f Function,
    values: FxHashMap<Value, usize>,
    blocks: FxHashMap<Block, usize>,
}

impl<'f> Printer<'f> {
    fn new(function: &'f Function) -> Self {
        let insts = function.blocks().flat_map(|block| function.insts(block));
        let results = insts.filter(|&&value| function.has_value(value) && function.ty(value) != Type::VOID);
        let values = function.arguments().iter().chain(results).copied().zip(0..).collect();
        Self { function, values, blocks: function.blocks().zip(0..).collect() }
    }

    fn block(&self, block: Block) -> String {
        match self.blocks.get(&block) {
            Some(number) => format!("{}.{number}", self.function.block_name(block).unwrap_or("block")),
            None => "?".into(),
        }
    }

    fn argument(&self, argument: Value) -> String {
        let attrs = self.function.value_attrs(argument);
        let mut text = format!("{}: {}", self.value(argument), self.function.ty(argument));
        text.extend(attrs.no_alias.then_some(" noalias"));
        text.extend((attrs.readable_bytes > 0).then(|| format!(" readable {}", attrs.readable_bytes)));
        text.extend((attrs.align > 0).then(|| format!(" align {}", attrs.align)));
        text.extend(attrs.well_defined.then_some(" defined"));
        text.extend(attrs.range.map(|(first, end)| format!(" range {first}..{end}")));
        text
    }

    fn value(&self, value: Value) -> String {
        if let Some(number) = self.values.get(&value) {
            return match self.function.value_name(value) {
                Some(name) => format!("%{name}.{number}"),
                None => format!("%{number}"),
            };
        }
        match self.function.has_value(value).then(|| self.function.def(value)) {
            Some(ValueDef::Constant(constant)) => show_constant(constant, self.function.ty(value)),
            Some(ValueDef::Global(global)) => format!("@{}", global.name),
            Some(&ValueDef::GlobalOffset { base, bytes }) => {
                match self.function.has_value(base).then(|| self.function.def(base)) {
                    Some(ValueDef::Global(global)) => format!("@{}{bytes:+}", global.name),
                    _ => format!("?{bytes:+}"),
                }
            }
            Some(ValueDef::Opaque(id)) => format!("constant{}", id.0),
            Some(ValueDef::Argument(_) | ValueDef::Inst(_)) | None => "?".into(),
        }
    }

    fn line(&self, value: Value) -> String {
        let Some(inst) = self.function.has_value(value).then(|| self.function.inst(value)).flatten() else {
            return self.value(value);
        };
        let ty = self.function.ty(value);
        let result = if ty == Type::VOID { String::new() } else { format!("{}: {ty} = ", self.value(value)) };
        format!("{result}{}{} {}", opcode(&inst.kind), inst.flags, self.fields(inst).join(", ")).trim_end().into()
    }

    fn fields(&self, inst: &Inst) -> Vec<String> {
        let mut fields: Vec<String> = inst.operands.iter().map(|&operand| self.value(operand)).collect();
        let mut blocks = inst.blocks.iter().map(|&block| self.block(block));
        match &inst.kind {
            InstKind::Phi => {
                fields.iter_mut().zip(&mut blocks).for_each(|(field, from)| *field += &format!(" from {from}"));
            }
            InstKind::Switch => {
                fields.iter_mut().zip(&mut blocks).for_each(|(field, to)| *field += &format!(" to {to}"));
            }
            InstKind::Gep(gep) => {
                for (field, step) in fields.iter_mut().skip(1).zip(&gep.steps) {
                    *field = match step {
                        GepStep::Scaled(scale) => format!("{field} * {scale}"),
                        GepStep::Field(bytes) => format!("field at {bytes}"),
                    };
                }
            }
            InstKind::Alloca { bytes, align } => fields.push(format!("{bytes} bytes, align {align}")),
            kind if let Some(access) = kind.access() => {
                fields.push(format!("align {}", access.align));
                fields.extend(access.is_speculative.then(|| "speculative".into()));
                fields.extend(access.is_packed.then(|| "packed".into()));
                fields.extend(access.is_pinned.then(|| "pinned".into()));
                fields.extend(access.is_nontemporal.then(|| "nontemporal".into()));
                fields.extend(access.tag.map(|tag| format!("tag {}", tag.0)));
                fields.extend(access.scopes.map(|list| format!("in scopes {}", list.0)));
                fields.extend(access.excluded_scopes.map(|list| format!("outside scopes {}", list.0)));
            }
            InstKind::Shuffle(picks) => fields.push(show_lanes(picks, |pick| pick.to_string())),
            InstKind::DeclareScopes(list) => fields.push(list.0.to_string()),
            _ => {}
        }
        fields.extend(blocks);
        fields
    }
}

fn opcode(kind: &InstKind) -> String {
    let word = match kind {
        InstKind::Op(op) => return op.to_string(),
        InstKind::Host(op) => return op.to_string(),
        InstKind::Scalable(op) => return op.to_string(),
        InstKind::Limited(op) => return op.to_string(),
        InstKind::Reduce(op) => return format!("reduce.{op}"),
        InstKind::GroupSum(sum) => return format!("group_sum.{sum:?}"),
        InstKind::Target(inst) => return format!("{inst:?}").to_lowercase(),
        InstKind::CallVariant(name) => return format!("call @{name}"),
        InstKind::Opaque(opaque) => return format!("opaque `{}`", opaque.name),
        InstKind::Gep(_) => "gep",
        InstKind::Alloca { .. } => "alloca",
        InstKind::Load(_) => "load",
        InstKind::Store(_) => "store",
        InstKind::MaskedLoad(_) => "masked_load",
        InstKind::MaskedStore(_) => "masked_store",
        InstKind::Extract => "extract",
        InstKind::Insert => "insert",
        InstKind::Shuffle(_) => "shuffle",
        InstKind::Fill { is_total: false } => "fill",
        InstKind::Fill { is_total: true } => "fill.total",
        InstKind::Lookup => "lookup",
        InstKind::SaveStack => "save_stack",
        InstKind::RestoreStack => "restore_stack",
        InstKind::Fence => "fence",
        InstKind::DeclareScopes(_) => "declare_scopes",
        InstKind::Merge => "merge",
        InstKind::Phi => "phi",
        InstKind::Jump => "jump",
        InstKind::Branch => "branch",
        InstKind::Switch => "switch",
        InstKind::Return => "return",
        InstKind::Unreachable => "unreachable",
    };
    word.into()
}

fn show_lanes<T: Copy>(lanes: &[Option<T>], show: impl Fn(T) -> String) -> String {
    format!("<{}>", lanes.iter().map(|lane| lane.map_or("poison".into(), &show)).join(" "))
}

fn show_constant(constant: &Constant, ty: Type) -> String {
    let show = |bits: u64| match ty.element() {
        Scalar::Int(width @ 2..=64) => sign_extend(bits, width.into()).to_string(),
        float @ (Scalar::F16 | Scalar::BF16 | Scalar::F32) => format!("{:?}", float.float_value(bits) as f32),
        Scalar::F64 => format!("{:?}", f64::from_bits(bits)),
        _ => bits.to_string(),
    };
    match constant {
        Constant::Bits(bits) => show(*bits),
        Constant::Lanes(lanes) => show_lanes(lanes, show),
        Constant::Poison => "poison".into(),
        Constant::Undef => "undef".into(),
    }
}
