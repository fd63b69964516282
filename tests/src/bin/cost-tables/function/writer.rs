//! The values of a probe's function: where its operands come from, and where its results go.

use std::fmt;

use itertools::Itertools;
use vplan_ir::target::Work;
use vplan_ir::{Op, Scalar, Type};

use crate::machines::{Arch, Machine};
use crate::probe::{Probe, comparison};

/// A value of the function. It prints with its type.
#[derive(Clone)]
pub struct Value {
    /// On a scalable machine, a vector has this many lanes times vscale.
    pub ty: Type,
    pub name: String,
    spelled_type: String,
}

impl Value {
    /// The value as an argument or a parameter that has this attribute.
    pub fn with_attribute(&self, attribute: &str) -> Self {
        Self { spelled_type: format!("{} {attribute}", self.spelled_type), ..self.clone() }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.spelled_type, self.name)
    }
}

pub struct Writer<'a> {
    pub probe: Probe,
    pub machine: &'a Machine,
    pub parameters: Vec<String>,
    pub integer_parameters: usize,
    pub body: Vec<String>,
}

impl<'a> Writer<'a> {
    pub fn new(probe: Probe, machine: &'a Machine) -> Self {
        Self { probe, machine, parameters: vec![], integer_parameters: 0, body: vec![] }
    }

    pub fn shaped(&self, element: Scalar) -> Type {
        if self.probe.lanes == 1 { element.into() } else { Type::vector(element, self.probe.lanes) }
    }

    pub fn spell(&self, ty: Type) -> String {
        let fixed = ty.to_string().replace("f32", "float").replace("f64", "double");
        if self.machine.is_scalable() { fixed.replace('<', "<vscale x ") } else { fixed }
    }

    pub fn constant(&self, ty: Type, name: &str) -> Value {
        Value { ty, name: name.to_owned(), spelled_type: self.spell(ty) }
    }

    pub fn parameter(&mut self, ty: Type) -> Value {
        let value = self.constant(ty, &format!("%p{}", self.parameters.len()));
        // RISC-V keeps these extended in their registers, so only a conversion would do it again in a loop.
        let is_extended = self.machine.arch == Arch::RiscV && !matches!(self.probe.work, Work::Convert(..));
        let extension = match ty {
            _ if is_extended && ty == Scalar::I32.into() => "signext",
            _ if self.machine.arch == Arch::RiscV && ty == Scalar::BOOL.into() => "zeroext",
            _ => "",
        };
        self.parameters.push(value.with_attribute(extension).to_string());
        self.integer_parameters += usize::from(!ty.is_vector() && !ty.element().is_float());
        value
    }

    pub fn operand(&mut self, element: Scalar) -> Value {
        if element != Scalar::BOOL || self.machine.passes_masks(self.probe.lanes) {
            return self.parameter(self.shaped(element));
        }
        let compared = self.probe.compared(self.machine);
        self.operation(comparison(compared), compared, Scalar::BOOL)
    }

    /// The number of lanes, as an `i32`.
    pub fn lane_count(&mut self) -> Value {
        let ty = Scalar::I32.into();
        let least = self.constant(ty, &self.probe.lanes.to_string());
        if !self.machine.is_scalable() {
            return least;
        }
        let vscale = self.call(ty, "vscale", &[]);
        self.define(ty, format!("mul nuw {vscale}, {}", least.name))
    }

    pub fn define(&mut self, ty: Type, instruction: String) -> Value {
        let name = format!("%v{}", self.body.len());
        self.body.push(format!("{name} = {instruction}"));
        self.constant(ty, &name)
    }

    pub fn call(&mut self, ty: Type, intrinsic: &str, operands: &[Value]) -> Value {
        self.define(ty, format!("call {} @llvm.{intrinsic}({})", self.spell(ty), operands.iter().format(", ")))
    }

    /// The results of `call`, a function with its arguments, which returns a structure of these types.
    pub fn call_for_several(&mut self, types: &[Type], call: &str) -> Vec<Value> {
        let structure = format!("{{ {} }}", types.iter().map(|&ty| self.spell(ty)).format(", "));
        let name = format!("%v{}", self.body.len());
        self.body.push(format!("{name} = call {structure} {call}"));
        let fields = types.iter().enumerate();
        fields.map(|(index, &ty)| self.define(ty, format!("extractvalue {structure} {name}, {index}"))).collect()
    }

    pub fn shuffle(&mut self, left: &Value, right: &Value, lanes: impl Iterator<Item = u32>) -> Value {
        let lanes = lanes.map(|lane| format!("i32 {lane}")).collect_vec();
        let count = lanes.len() as u32;
        let lanes = lanes.join(", ");
        let ty = Type::vector(left.ty.element(), count);
        self.define(ty, format!("shufflevector {left}, {right}, <{count} x i32> <{lanes}>"))
    }

    /// A function that takes anything. In WebAssembly one that has a name has a type too.
    pub fn sink(&self) -> &'static str {
        if self.machine.arch == Arch::Wasm { "inttoptr (i32 1 to ptr)" } else { "@sink" }
    }

    pub fn register_class(&self, element: Scalar) -> char {
        match self.machine.arch {
            _ if !element.is_float() => 'r',
            Arch::Wasm => 'r',
            Arch::X86 => 'x',
            Arch::Aarch64 => 'w',
            Arch::RiscV => 'f',
        }
    }

    /// Uses `value` in the form that a loop would: a condition by a branch, a mask as a comparison leaves it.
    pub fn consume(&mut self, value: Value) {
        let element = value.ty.element();
        let next = self.body.len();
        let keep = |class| format!("call void asm sideeffect \"\", \"{class}\"({value})");
        let line = match (element == Scalar::BOOL, value.ty.is_vector()) {
            (false, false) => keep(self.register_class(element)),
            (false, true) => format!("tail call void {}({value})", self.sink()),
            // RISC-V branches on a comparison of integers, but puts any other condition in a register first.
            (true, false) if self.machine.arch == Arch::RiscV && !matches!(self.probe.work, Work::Op(Op::ICmp(_))) => {
                keep('r')
            }
            (true, false) => format!(
                "br {value}, label %yes{next}, label %on{next}\n\
                 yes{next}: call void asm sideeffect \"\", \"\"()\nbr label %on{next}\non{next}:"
            ),
            (true, true) if self.machine.passes_masks(value.ty.lanes()) => format!("tail call void @sink({value})"),
            (true, true) if self.machine.has_mask_registers && value.ty.lanes() >= 8 => keep('k'),
            (true, true) if self.machine.has_mask_registers => {
                // Inline assembly takes no shorter mask.
                let poison = self.constant(value.ty, "poison");
                let padded = self.shuffle(&value, &poison, (0..8).map(|lane| lane.min(value.ty.lanes())));
                return self.consume(padded);
            }
            (true, true) => {
                let ty = self.shaped(Scalar::Int(self.probe.compared(self.machine).bits() as u8));
                let wide = self.define(ty, format!("sext {value} to {ty}"));
                return self.consume(wide);
            }
        };
        self.body.push(line);
    }
}
