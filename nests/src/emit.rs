//! From a tree back to the IR: scalar loops beside the nest of the source, and the checks that choose between the two.

mod checks;
mod indices;
mod loops;
mod rows;
mod statements;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use vplan_ir::analysis::Loop as SourceLoop;
use vplan_ir::{Block, Builder, Function, Inst, InstKind, Location, Scalar, Value};

use self::indices::Indices;
use crate::affine::Affine;
use crate::import::Imported;
use crate::term::{ArrayId, Computation, Term, Terms};
use crate::tree::{Body, Node};

/// Each buffer starts a cache line.
const BUFFER_ALIGN: u64 = 64;

/// What has been added to a function.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Emitted {
    /// The headers of all new loops.
    pub headers: Vec<Block>,
    /// The headers of those that are to give the lanes, in the order of the tree.
    pub lanes: Vec<Block>,
    /// Those of the innermost loops of its checks.
    pub checking: Vec<Block>,
}

/// The stack slots of a function's buffers. Its nests run one at a time, so they share them.
#[derive(Clone, Debug, Default)]
pub struct Slots(Vec<Value>);

/// What values are at hand, at one point of the new code.
#[derive(Clone, Default)]
struct Known {
    /// What each scalar holds, and each cell that a loop keeps.
    registers: FxHashMap<Term, Value>,
    /// What other cells were last seen to hold.
    cells: Vec<(Term, Value)>,
    computed: FxHashMap<(Computation, SmallVec<[Value; 3]>, Scalar), Value>,
}

struct Emitter<'e> {
    ir: Builder<'e>,
    nest: &'e Imported,
    terms: &'e Terms,
    indices: Indices,
    known: Known,
    /// The cells that the loops around keep.
    kept: Vec<Term>,
    /// The address of the cell of each array whose subscripts are zero. With a table of rows, it is the bytes from the pointer to a row.
    origins: FxHashMap<ArrayId, Value>,
    slots: &'e mut Slots,
    live_buffers: usize,
    /// Each load and store so far.
    accesses: Vec<Value>,
    /// New blocks go in front of this one.
    source_header: Block,
    /// Where each loop of the source is.
    locations: &'e [Option<Location>],
    emitted: Emitted,
}

/// What is to be emitted.
pub struct Order<'o> {
    pub nest: &'o Imported,
    pub body: &'o Body,
    /// Constraints on the parameters, without which the schedule would not pay.
    pub sizes: &'o [Affine],
    pub locations: &'o [Option<Location>],
}

pub fn emit(function: &mut Function, root: &SourceLoop, order: &Order<'_>, slots: &mut Slots) -> Emitted {
    let preheader = root.preheader.expect("a nest without one is not imported");
    let otherwise = function.add_block();
    function.set_block_name(otherwise, "nest.plain");
    function.move_block(otherwise, Some(root.header));
    let (jump, _) = function.terminator(preheader).expect("a block has a terminator");
    function.move_tail(preheader, jump, otherwise);

    let mut emitter = Emitter {
        ir: Builder::new(function, preheader).located(order.locations[0]),
        nest: order.nest,
        terms: &order.nest.terms,
        indices: Indices::new(preheader),
        known: Known::default(),
        kept: Vec::new(),
        origins: FxHashMap::default(),
        slots,
        live_buffers: 0,
        accesses: Vec::new(),
        source_header: otherwise,
        locations: order.locations,
        emitted: Emitted::default(),
    };
    emitter.check(order.sizes, otherwise);
    emitter.body(order.body, &order.nest.checks.given);
    for &(phi, term) in &order.nest.results {
        let result = emitter.value_of(term);
        emitter.ir.add_incoming(phi, emitter.ir.block, result);
    }
    emitter.ir.jump(order.nest.exit);
    emitter.emitted
}

impl Emitter<'_> {
    fn new_block(&mut self, name: &str) -> Block {
        let block = self.ir.function.add_block();
        self.ir.function.set_block_name(block, name);
        self.ir.function.move_block(block, Some(self.source_header));
        block
    }

    /// `given` holds where it runs.
    fn body(&mut self, body: &Body, given: &[Affine]) {
        let buffers = body.locals.iter().copied().filter(|&local| !self.terms[local].is_scalar()).collect_vec();
        buffers.iter().for_each(|&buffer| self.place_buffer(buffer));
        let mut prepared = 0;
        for (position, node) in body.nodes.iter().enumerate() {
            if position >= prepared {
                prepared = position + self.interleave(&body.nodes[position..]);
            }
            match node {
                Node::Loop(the_loop) => self.emit_loop(the_loop, given),
                Node::Statement(statement) => self.statement(statement),
            }
        }
        self.live_buffers -= buffers.len();
    }

    /// Gives a buffer the first slot that no other one is in.
    fn place_buffer(&mut self, buffer: ArrayId) {
        let function = &mut *self.ir.function;
        if self.slots.0.len() == self.live_buffers {
            let entry = function.entry().expect("a function with a loop has a block");
            let empty = Inst::new(InstKind::Alloca { bytes: 0, align: BUFFER_ALIGN }, &[]);
            self.slots.0.push(function.insert(entry, 0, empty, Scalar::Ptr.into()));
        }
        let slot = self.slots.0[self.live_buffers];
        if let Some(Inst { kind: InstKind::Alloca { bytes, .. }, .. }) = function.inst_mut(slot) {
            *bytes = self.terms[buffer].buffer_bytes().max(*bytes);
        }
        self.origins.insert(buffer, slot);
        self.live_buffers += 1;
    }
}
