//! Takes apart the short vectors that a front end makes of a pair of floats, such as a complex number.
//!
//! ```text
//! %z = load <2 x float> %p; %im = extract %z, 1    =>    %re = load %p; %im = load %p + 4
//! ```

use itertools::Itertools;
use rustc_hash::FxHashMap;
use vplan_ir::{Access, Builder, Constant, Function, Inst, InstKind, Scalar, Type, Value, ValueDef};

use super::body::{Body, Replacements};
use super::fields::of_field;

/// Whether an instruction only moves the lanes of a pair of floats.
pub fn moves_pairs(function: &Function, value: Value, inst: &Inst) -> bool {
    let types = inst.operands.iter().chain([&value]).map(|&it| function.ty(it));
    let has_only_pairs = types.filter(|ty| ty.is_vector()).all_equal_value() == Ok(Type::vector(Scalar::F32, 2));
    let has_known_lane =
        || inst.operands.last().and_then(|&lane| function.constant_bits(lane)).is_some_and(|it| it < 2);
    has_only_pairs
        && match inst.kind {
            InstKind::Load(access) | InstKind::Store(access) => !access.is_nontemporal,
            InstKind::Extract | InstKind::Insert => has_known_lane(),
            InstKind::Shuffle(_) | InstKind::Phi => true,
            _ => false,
        }
}

type Pair = [Value; 2];

/// No phi of the header is a vector.
pub fn split(body: &mut Body<'_>) {
    let mut splitter = Splitter { body, pairs: FxHashMap::default(), extracted: Replacements::default() };
    for value in splitter.body.values() {
        if moves_pairs(splitter.body.function, value, splitter.body.inst(value)) {
            splitter.split(value);
        }
    }
    splitter.body.replace(&splitter.extracted);
}

struct Splitter<'b, 'f> {
    body: &'b mut Body<'f>,
    pairs: FxHashMap<Value, Pair>,
    extracted: Replacements,
}

impl Splitter<'_, '_> {
    /// The vectors that it leaves behind are dead.
    fn split(&mut self, value: Value) {
        let inst = self.body.inst(value).clone();
        let home = self.body.function.block_of(value).expect("the instruction is in the loop");
        let lane = inst.operands.last().and_then(|&lane| self.body.function.constant_bits(lane)).unwrap_or(0) as usize;
        let pair = match inst.kind {
            InstKind::Load(access) => {
                let mut ir = self.body.before(value);
                [0, 1].map(|lane| {
                    let (address, access) = of_field(&mut ir, inst.operands[0], access, Scalar::F32, lane as u32);
                    ir.load(Scalar::F32, address, access)
                })
            }
            InstKind::Store(access) => return self.store(value, &inst, access),
            InstKind::Extract => {
                let pair = self.pair(inst.operands[0]);
                self.extracted.insert(value, pair[lane]);
                return;
            }
            InstKind::Insert => {
                let mut pair = self.pair(inst.operands[0]);
                pair[lane] = inst.operands[1];
                pair
            }
            InstKind::Shuffle(picks) => {
                let all = [self.pair(inst.operands[0]), self.pair(inst.operands[1])].concat();
                let poison = self.body.at_entry().poison(Scalar::F32);
                [0, 1].map(|lane| picks[lane].map_or(poison, |pick| all[pick as usize]))
            }
            _ => [0, 1].map(|lane| {
                let values = inst.operands.iter().map(|&operand| self.pair(operand)[lane]);
                let incoming = inst.blocks.iter().copied().zip(values).collect_vec();
                Builder::new(self.body.function, home).phi(Scalar::F32, &incoming)
            }),
        };
        self.pairs.insert(value, pair);
    }

    fn store(&mut self, store: Value, inst: &Inst, access: Access) {
        let pair = self.pair(inst.operands[1]);
        let mut ir = self.body.before(store);
        for (lane, part) in pair.into_iter().enumerate() {
            let (address, access) = of_field(&mut ir, inst.operands[0], access, Scalar::F32, lane as u32);
            ir.store(address, part, access);
        }
        self.body.remove(store);
    }

    fn pair(&mut self, vector: Value) -> Pair {
        if let Some(&known) = self.pairs.get(&vector) {
            return known;
        }
        let is_poison = *self.body.function.def(vector) == ValueDef::Constant(Constant::Poison);
        let mut ir = self.body.at_entry();
        [0, 1].map(|lane| if is_poison { ir.poison(Scalar::F32) } else { ir.extract(vector, lane) })
    }
}
