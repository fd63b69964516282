//! Operations that a host defines.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use itertools::Itertools;
use smallvec::SmallVec;

use crate::interpret::Lane;
use crate::target::Price;
use crate::{Scalar, Type, low_bits};

type Meaning = dyn Fn(&[Scalar], &[u64]) -> u64 + Send + Sync;

/// An operation that the host has and this IR lacks, with its meaning and the forms in which the host can do it.
///
/// It works on each lane alone, has no effect, and gives a result for all operands. So it may run in lanes that are
/// off, be moved out of its guards, or be dropped. A lane with a poison operand is poison.
///
/// It is cheap to clone. Two with the same name and forms are taken to be one operation.
///
/// ```
/// use vplan_ir::interpret::{Interpreter, Memory};
/// use vplan_ir::target::{Cycles, Price, Unit};
/// use vplan_ir::{Builder, Function, HostForm, HostOp, Scalar};
///
/// let price = Price::FREE.with(Unit::Vector, Cycles::whole(1));
/// let form = |lanes: u32| HostForm::new(&[Scalar::I8, Scalar::I8], Scalar::I8, lanes, price);
/// let average = HostOp::new("average", [form(1), form(16)], |_, bits| (bits[0] + bits[1]).div_ceil(2))?;
///
/// let mut function = Function::new("f", &[Scalar::I8.into(); 2], Scalar::I8.into());
/// let (entry, arguments) = (function.add_block(), function.arguments().to_vec());
/// let mut ir = Builder::new(&mut function, entry);
/// let result = ir.host_op(&average, &arguments);
/// ir.ret(Some(result));
/// assert_eq!(Interpreter::new(&function).run(&mut Memory::default(), &[Some(250), Some(255)])?, [Some(253)]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct HostOp(Arc<Description>);

struct Description {
    name: Box<str>,
    /// From the widest to the narrowest.
    forms: Vec<HostForm>,
    meaning: Box<Meaning>,
}

/// One instruction of the host that does a [`HostOp`]: for some element types, on some number of lanes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HostForm {
    /// The element type of each operand.
    pub operands: Vec<Scalar>,
    /// The element type of the result.
    pub result: Scalar,
    /// The lanes of each operand and of the result. One lane means scalars.
    pub lanes: u32,
    /// What one such instruction costs.
    pub price: Price,
    /// The function or intrinsic that a back end may call for it.
    pub symbol: Option<Arc<str>>,
}

/// Why the forms of a [`HostOp`] do not describe an operation. A form is named by its position, from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum HostOpError {
    /// There is none.
    #[error("an operation needs a form")]
    NoForm,
    /// A form has no operand, or not as many as the first.
    #[error("form {0} needs at least one operand, and as many as the others have")]
    Operands(usize),
    /// A form has a type that no lane can have.
    #[error("form {0} has a type that is no integer of 1 to 64 bits, float or pointer")]
    Element(usize),
    /// A form has no lanes, or too many.
    #[error("form {0} needs 1 to {max} lanes", max = HostForm::MAX_LANES)]
    Lanes(usize),
    /// A form has the operands of an earlier one, with its lanes or with another result.
    #[error("form {0} has the operands of an earlier one, so it needs the same result and other lanes")]
    Ambiguous(usize),
}

impl HostForm {
    /// The most lanes that a form can have.
    pub const MAX_LANES: u32 = 1024;

    /// A form with no symbol.
    pub fn new(operands: &[Scalar], result: Scalar, lanes: u32, price: Price) -> Self {
        Self { operands: operands.into(), result, lanes, price, symbol: None }
    }

    /// The same form, done by a call of this function or intrinsic.
    pub fn calling(self, symbol: &str) -> Self {
        Self { symbol: Some(symbol.into()), ..self }
    }

    /// The type that an operand or a result with these elements has in this form.
    pub fn type_of(&self, element: Scalar) -> Type {
        if self.lanes == 1 { element.into() } else { Type::vector(element, self.lanes) }
    }
}

impl HostOp {
    /// An operation with these forms. `meaning` computes one lane. It gets the element types of the operands and their
    /// bits, zero-extended. Of what it gives, the bits that the result's type lacks are dropped.
    pub fn new(
        name: &str,
        forms: impl IntoIterator<Item = HostForm>,
        meaning: impl Fn(&[Scalar], &[u64]) -> u64 + Send + Sync + 'static,
    ) -> Result<Self, HostOpError> {
        let mut forms = forms.into_iter().collect_vec();
        check(&forms)?;
        forms.sort_by_key(|form| std::cmp::Reverse(form.lanes));
        Ok(Self(Arc::new(Description { name: name.into(), forms, meaning: Box::new(meaning) })))
    }

    /// What dumps call it.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// How many operands it takes.
    pub fn arity(&self) -> usize {
        self.0.forms[0].operands.len()
    }

    /// All its forms, from the widest to the narrowest.
    pub fn forms(&self) -> &[HostForm] {
        &self.0.forms
    }

    /// The element type of its result, if it has a form for operands of these types.
    pub fn result(&self, operands: &[Scalar]) -> Option<Scalar> {
        self.forms().iter().find(|form| form.operands == operands).map(|form| form.result)
    }

    /// Whether it has a form of several lanes for operands of these types.
    pub fn has_vector_form(&self, operands: &[Scalar]) -> bool {
        self.forms().iter().any(|form| form.operands == operands && form.lanes > 1)
    }

    /// The form that takes such operands, and gives just this type. After legalization, each instruction has one.
    pub fn form(&self, operands: &[Scalar], result: Type) -> Option<&HostForm> {
        self.forms().iter().find(|form| form.operands == operands && form.type_of(form.result) == result)
    }

    /// The instructions that together do `lanes` lanes, each with the lanes that it does. Each has the widest form of at
    /// most `widest` lanes that the rest fills. If it fills none, the narrowest form does it, with lanes to spare.
    /// There are none if no such form takes these operands.
    pub fn pieces(&self, operands: &[Scalar], lanes: u32, widest: u32) -> Vec<(&HostForm, Range<u32>)> {
        let forms = self.forms().iter().filter(|form| form.operands == operands && form.lanes <= widest);
        let mut pieces = Vec::new();
        let mut first = 0;
        while first < lanes
            && let Some(form) = forms.clone().find_or_last(|form| form.lanes <= lanes - first)
        {
            let end = lanes.min(first + form.lanes);
            pieces.push((form, first..end));
            first = end;
        }
        pieces
    }

    /// One lane of its result. It is poison too if no form takes operands of these types.
    pub fn evaluate(&self, types: &[Scalar], operands: &[Lane]) -> Lane {
        let result = self.result(types)?;
        let bits: SmallVec<[u64; 3]> = operands.iter().copied().collect::<Option<_>>()?;
        Some((self.0.meaning)(types, &bits) & low_bits(result.bits()))
    }
}

fn check(forms: &[HostForm]) -> Result<(), HostOpError> {
    let arity = forms.first().ok_or(HostOpError::NoForm)?.operands.len();
    let is_lane = |element: &Scalar| element.is_element() && (1..=64).contains(&element.bits());
    for (position, form) in forms.iter().enumerate() {
        if form.operands.len() != arity || arity == 0 {
            return Err(HostOpError::Operands(position));
        }
        if !form.operands.iter().chain([&form.result]).all(is_lane) {
            return Err(HostOpError::Element(position));
        }
        if !(1..=HostForm::MAX_LANES).contains(&form.lanes) {
            return Err(HostOpError::Lanes(position));
        }
        let mut alike = forms[..position].iter().filter(|earlier| earlier.operands == form.operands);
        if alike.any(|earlier| earlier.lanes == form.lanes || earlier.result != form.result) {
            return Err(HostOpError::Ambiguous(position));
        }
    }
    Ok(())
}

// Its meaning is a pure function, so a panic in that leaves nothing half changed.
impl UnwindSafe for HostOp {}
impl RefUnwindSafe for HostOp {}

impl PartialEq for HostOp {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || (self.name() == other.name() && self.forms() == other.forms())
    }
}

impl Eq for HostOp {}

impl Hash for HostOp {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name().hash(state);
    }
}

impl fmt::Debug for HostOp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("HostOp").field(&self.name()).finish()
    }
}

/// As dumps show it.
impl fmt::Display for HostOp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "host `{}`", self.name().escape_debug())
    }
}
