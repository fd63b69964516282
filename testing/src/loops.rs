//! Generates functions with loops or with straight-line code, each with inputs on which it is well defined.
//!
//! The `maker` builds a function with no poison flags, and says where its arguments come from. Then the function is
//! run on each input: `input` cuts every buffer down to the bytes that were touched, and `flags` adds poison flags
//! that held in all runs. So whatever a guard keeps from happening is out of bounds or poison, and no kind of loop has
//! to work that out for itself. Last, `facts` adds what a host might know.
//!
//! A new kind of statement, expression or reduction is one function and one line in the table of its file.
//!
//! Results do not depend on any liberty that a compiler has: operations that may be reassociated or fused get small
//! whole numbers, and nothing looks at the bits of a NaN.

mod access;
mod affine;
mod carried;
mod control;
mod counter;
mod dependence;
mod exit;
mod expression;
mod facts;
mod flags;
mod guessed;
mod idiom;
mod in_place;
mod inner;
mod input;
mod maker;
mod nest;
mod pieces;
mod reduction;
mod rows;
mod shaped;
mod source;
mod statement;
mod straight;
mod unreachable;

use std::fmt;
use std::sync::LazyLock;

use vplan_ir::Function;
use vplan_ir::interpret::Trap;
use vplan_ir::target::Target;
use vplan_vectorize::{Options, Pipeline, Tail};

pub(crate) use facts::argument_behind;
pub use facts::without_facts;
pub(crate) use input::show_number;
pub use input::{Argument, Buffer, Input};

use crate::choices::{Choices, random_stream};

/// How many inputs each function gets.
const INPUTS: u64 = 4;

/// What vplan's fuzzer runs on a generated block. Most keep every patch, however dear. Only the default adds blocks.
const PIPELINES: &[&str] = &[
    "bottom-up-vec<>",
    "bottom-up-vec<>",
    "bottom-up-vec",
    "bottom-up-vec",
    "bottom-up-vec",
    "bottom-up-vec<strict-flags;null>",
    "bottom-up-vec<undo-odd>",
    "at-128-bits<bottom-up-vec<>>,bottom-up-vec<>",
    "bottom-up-vec<>,expand-reductions<all>",
];

/// A function, what to ask of the vectorizer, and what to run both versions on.
///
/// [`loops`](crate::loops()), [`nests`](crate::nests) and [`blocks`](crate::blocks) make them.
#[derive(Clone)]
#[non_exhaustive]
pub struct FunctionCase {
    /// See [`Self::function()`].
    #[doc(hidden)]
    pub function: Function,
    /// The same as the vectorizer gets it: with alias tags, globals, calls and hints.
    #[doc(hidden)]
    pub declared: Function,
    /// The machine: at first one of [`Target::NAMES`].
    pub target: Target,
    /// The pipeline that vplan's fuzzer runs.
    #[doc(hidden)]
    pub passes: &'static str,
    /// The choices that are forced.
    pub options: Options,
    /// A few inputs. Each buffer has only the bytes that the function needs, so any other access is a trap.
    pub inputs: Vec<Input>,
}

impl FunctionCase {
    /// The scalar function. It returns nothing: its results go to memory.
    pub fn function(&self) -> &Function {
        &self.function
    }

    /// Changes the scalar function, as to plant a pattern that a pass looks for. It must still run on the inputs with no trap. The
    /// checks then hand it to a pass as it is, with no alias tags, globals, calls or hints added.
    pub fn edit(&mut self, change: impl FnOnce(&mut Function)) {
        change(&mut self.function);
        self.declared = self.function.clone();
    }

    /// The loops that these bytes describe, or the trap that the scalar function ran into.
    ///
    /// It is for a fuzzer of bytes. Any will do, and few give a trap. Another release may give another case.
    pub fn generate(bytes: &[u8]) -> Result<Self, Trap> {
        let mut choices = Choices::new(bytes);
        let target = choose_target(&mut choices);
        let options = choose_options(&mut choices, &target);
        Self::complete(choices, nest::make_function, target, Pipeline::DEFAULT, options)
    }

    /// The same for a nest, which gets a schedule by chance. A few get the one that the search finds.
    pub fn generate_nest(bytes: &[u8]) -> Result<Self, Trap> {
        let mut choices = Choices::new(bytes);
        let target = choose_target(&mut choices);
        let mut options = Options::default();
        options.verify_each = true;
        let seed = u64::from_le_bytes([choices.byte(), choices.byte(), choices.byte(), 0, 0, 0, 0, 0]);
        options.schedule_seed = (!choices.chance(4)).then_some(seed);
        let make_function = if choices.chance(8) { nest::make_nest } else { affine::make_function };
        Self::complete(choices, make_function, target, Pipeline::DEFAULT, options)
    }

    /// The same for straight-line code.
    pub fn generate_block(bytes: &[u8]) -> Result<Self, Trap> {
        let mut choices = Choices::new(bytes);
        let target = choose_target(&mut choices);
        let passes = choices.pick(PIPELINES);
        Self::complete(choices, straight::make_function, target, passes, Options::default())
    }

    fn complete(
        mut choices: Choices<'_>,
        make_function: fn(Choices<'_>) -> (Function, source::Signature),
        target: Target,
        passes: &'static str,
        options: Options,
    ) -> Result<Self, Trap> {
        let seed = u64::from_le_bytes([choices.byte(), choices.byte(), choices.byte(), 0, 0, 0, 0, 0]);
        let flag_percent = choices.pick(&[0, 50, 90, 100, 100]);
        let (mut function, signature) = make_function(choices);
        let inputs = (0..INPUTS).map(|index| Input::generate(&function, &signature, random_stream(seed, index)));
        let inputs = inputs.collect::<Result<Vec<Input>, Trap>>()?;
        flags::add_true_flags(&mut function, &inputs, flag_percent, random_stream(seed, INPUTS))?;
        let mut rng = random_stream(seed, INPUTS + 2);
        if seed != 0 && rng.u8(..100) < 10 {
            unreachable::add_unreachable_blocks(&mut function, &mut rng);
        }
        let declared = if seed == 0 {
            function.clone()
        } else {
            facts::with_facts(&function, &signature, &inputs, random_stream(seed, INPUTS + 1))?
        };
        Ok(Self { function, declared, target, passes, options, inputs })
    }
}

/// Changes the bytes of a case so that it is for this one of [`Target::NAMES`]. For another name they stay as they are.
pub fn aim_at(bytes: &mut [u8], target: &str) {
    let position = Target::NAMES.iter().position(|&name| name == target);
    if let Some((first, position)) = bytes.first_mut().zip(position) {
        *first = (position * 256).div_ceil(Target::NAMES.len()) as u8;
    }
}

/// It is the first choice of each case.
pub fn choose_target(choices: &mut Choices<'_>) -> Target {
    // Reading its costs anew for each case would take as long as the case.
    static TARGETS: LazyLock<Vec<Target>> =
        LazyLock::new(|| Target::NAMES.iter().copied().flat_map(Target::named).collect());
    TARGETS[choices.below(TARGETS.len())].clone()
}

fn choose_options(choices: &mut Choices<'_>, target: &Target) -> Options {
    let mut options = Options::default();
    let some = |number: u32| (number > 0).then_some(number);
    options.force_vf = some(choices.weighted(&[(6, 2), (8, 4), (6, 8), (3, 16), (2, 32), (1, 64), (4, 0)]));
    options.force_uf = some(choices.weighted(&[(10, 1), (6, 2), (1, 3), (3, 4), (1, 8), (10, 0)]));
    options.force_epilogue_vf = some(choices.weighted(&[(16, 0), (3, 2), (3, 4), (1, 8), (1, 16)]));
    let tail = choices.pick(Tail::ALL);
    options.tail = (!choices.chance(25)).then_some(tail);
    (options.stay_in_objects, options.read_whole_pages) =
        choices.weighted(&[(7, (false, false)), (1, (true, false)), (2, (false, true))]);
    // This takes no more bytes, so that a case keeps its function when it shrinks to another target.
    if target.scalable().is_some() {
        // Most forced widths would otherwise be fixed ones.
        options.scalable = (options.tail.is_some() || tail != Tail::Scalar).then_some(true);
        // Only so can the length of a main loop's rounds vary.
        if matches!(tail, Tail::Fold | Tail::Overlap) && options.force_epilogue_vf.is_none() {
            (options.tail, options.force_uf) = (Some(Tail::Fold), None);
        }
    }
    options.verify_each = true;
    options
}

/// The options and the function as text, which is what proptest shows of a failing case.
impl fmt::Debug for FunctionCase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}\n{}", self.declared)
    }
}

/// The target and the forced choices, as options of `vplan opt`.
impl fmt::Display for FunctionCase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "--target {}", self.target.name)?;
        let Options { force_vf, force_uf, force_epilogue_vf, tail, .. } = &self.options;
        for (name, number) in [("vf", force_vf), ("uf", force_uf), ("epilogue-vf", force_epilogue_vf)] {
            number.iter().try_for_each(|number| write!(f, " --force-{name} {number}"))?;
        }
        tail.iter().try_for_each(|tail| write!(f, " --tail {tail}"))?;
        self.options
            .scalable
            .iter()
            .try_for_each(|&is_on| write!(f, " --scalable {}", if is_on { "always" } else { "never" }))?;
        self.options.schedule_seed.iter().try_for_each(|seed| write!(f, " (schedule {seed})"))?;
        f.write_str(if self.options.stay_in_objects { " --stay-in-objects" } else { "" })?;
        f.write_str(if self.options.read_whole_pages { " --read-whole-pages" } else { "" })
    }
}
