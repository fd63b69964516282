//! From a tree back to the IR: scalar loops beside the nest of the source, and the checks that choose between the two.

mod buffers;
mod checks;
mod indices;
mod loops;
mod rows;
mod statements;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use vplan_ir::analysis::Loop as SourceLoop;
use vplan_ir::{Block, Builder, Function, Location, Scalar, Value};

pub use self::buffers::Slots;
use self::buffers::Stack;
use self::indices::Indices;
use crate::affine::Affine;
use crate::import::Imported;
use crate::term::{ArrayId, Computation, Term, Terms};
use crate::tree::{Body, Node};

/// What has been added to a function.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Emitted {
    /// All new blocks.
    pub blocks: Vec<Block>,
    /// The headers of the loops that are to give the lanes, in the order of the tree.
    pub lanes: Vec<Block>,
    /// Those of the innermost loops of its checks.
    pub checking: Vec<Block>,
}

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
    stack: Stack<'e>,
    /// Each load and store so far.
    accesses: Vec<Value>,
    /// New blocks go in front of this one.
    source_header: Block,
    /// Where each loop of the source is.
    locations: &'e [Option<Location>],
    emitted: Emitted,
}

/// What is to be emitted.
pub struct Emission<'o> {
    pub nest: &'o Imported,
    pub body: &'o Body,
    /// Constraints on the parameters, without which the schedule would not pay.
    pub sizes: &'o [Affine],
    /// The most iterations of the loops around its deepest statement. With none, rows are compared however many there are.
    pub work: &'o [Affine],
    pub locations: &'o [Option<Location>],
}

pub fn emit(function: &mut Function, root: &SourceLoop, emission: &Emission<'_>, slots: &mut Slots) -> Emitted {
    let preheader = root.preheader.expect("a nest without one is not imported");
    let otherwise = function.add_block();
    function.set_block_name(otherwise, "nest.plain");
    function.move_block(otherwise, Some(root.header));
    let (jump, _) = function.terminator(preheader).expect("a block has a terminator");
    function.move_tail(preheader, jump, otherwise);

    let mut emitter = Emitter {
        stack: Stack::new(function, slots, preheader),
        ir: Builder::new(function, preheader).located(emission.locations[0]),
        nest: emission.nest,
        terms: &emission.nest.terms,
        indices: Indices::new(preheader),
        known: Known::default(),
        kept: Vec::new(),
        origins: FxHashMap::default(),
        accesses: Vec::new(),
        source_header: otherwise,
        locations: emission.locations,
        emitted: Emitted::default(),
    };
    emitter.check(emission, otherwise);
    emitter.stack.start = emitter.ir.block;
    emitter.body(emission.body, &emission.nest.checks.given);
    emitter.free_buffers();
    for &(phi, term) in &emission.nest.results {
        let result = emitter.value_of(term);
        emitter.ir.add_incoming(phi, emitter.ir.block, result);
    }
    emitter.ir.jump(emission.nest.exit);
    emitter.emitted
}

impl Emitter<'_> {
    fn new_block(&mut self, name: &str) -> Block {
        let block = self.ir.function.add_block();
        self.emitted.blocks.push(block);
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
        self.stack.live -= buffers.len();
    }
}
