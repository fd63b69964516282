//! Recognizes the calls that are instructions of the IR.

use vplan_ir::{Access, BinaryOp, InstKind, Intrinsic, Meaning, Op, ReduceOp, Scalar, ScopeList};

use super::Reader;
use crate::attributes::Parameter;
use crate::flags;
use crate::lexer::Lexer;
use crate::source::CallSource;

/// The name of an intrinsic without the types at its end, such as `.v4f32.p0`.
pub(super) fn without_types(mut name: &str) -> &str {
    while let Some((head, last)) = name.rsplit_once('.')
        && let [b'i' | b'f' | b'p' | b'v', b'0'..=b'9', ..] | b"bf16" = last.as_bytes()
    {
        name = head;
    }
    name
}

impl Reader<'_, '_> {
    /// The kind for a call to `llvm.NAME` whose operands are in the draft, and whose metadata argument is `node`.
    pub(super) fn intrinsic(&mut self, name: &str, call: &mut CallSource, node: Option<u32>) -> Option<InstKind> {
        let count = self.draft.operands.len();
        match without_types(name) {
            "experimental.noalias.scope.decl" if count == 0 => Some(InstKind::DeclareScopes(ScopeList(node?))),
            _ if node.is_some() => None,
            name @ ("masked.load" | "masked.gather") => {
                self.masked(call, 0, name == "masked.gather", [&[0, 1, 2], &[0, 2, 3]]).map(InstKind::MaskedLoad)
            }
            name @ ("masked.store" | "masked.scatter") => {
                self.masked(call, 1, name == "masked.scatter", [&[1, 0, 2], &[1, 0, 3]]).map(InstKind::MaskedStore)
            }
            name if let Some(op) = name.strip_suffix(".with.overflow") => {
                let (sign, op) = op.split_at_checked(1)?;
                let op = BinaryOp::from_name(op).filter(|_| count == 2);
                self.draft.meaning = op.map(|op| Meaning::Checked { op, signed: sign == "s" });
                None
            }
            name if let Some(op) = name.strip_prefix("vector.reduce.") => ReduceOp::from_name(op).map(InstKind::Reduce),
            name => {
                let intrinsic = Intrinsic::from_name(name)?;
                if let Some(flag) = flags::immediate(intrinsic) {
                    let &[_, immediate] = self.draft.operands.as_slice() else { return None };
                    if self.function.constant_bits(immediate)? != 0 {
                        self.draft.immediate_flags = flag;
                    }
                    self.draft.order = Some(&[0]);
                }
                Some(InstKind::Op(Op::Intrinsic(intrinsic)))
            }
        }
    }

    /// The alignment is an attribute of the address since LLVM 22, and the argument after it before. `orders` has the
    /// order of the IR's operands for each of the two forms.
    fn masked(
        &mut self,
        call: &mut CallSource,
        address: usize,
        has_many_addresses: bool,
        orders: [&'static [usize]; 2],
    ) -> Option<Access> {
        let operands = &self.draft.operands;
        let address_type = self.function.ty(*operands.get(address)?);
        if address_type.element() != Scalar::Ptr || address_type.is_vector() != has_many_addresses {
            return None;
        }
        let align = match operands.len() {
            3 => {
                let mut lexer = Lexer::new(self.module.text, call.argument_attributes[address].start);
                Parameter::parse(&mut lexer, &self.module.types).ok()?.attrs.align.max(1)
            }
            4 => {
                call.argument_attributes.remove(address + 1);
                self.function.constant_bits(operands[address + 1]).filter(|align| align.is_power_of_two())?
            }
            _ => return None,
        };
        self.draft.order = Some(orders[operands.len() - 3]);
        Some(Access::aligned(align))
    }
}
