//! The options that several subcommands share.

mod level;

use std::path::PathBuf;

use anyhow::Context;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, ValueEnum, value_parser};
use cranelift_codegen::isa::TargetIsa;
use vplan_ir::target::Target;
use vplan_vectorize::vplan::transform::Passes;
use vplan_vectorize::{Options, Pipeline, Registry, Tail};

pub use self::level::Level;
use crate::failure::Failure;
use crate::symbol::is_named;

/// The text of an option, and what it stands for.
type Spelled<T> = (String, T);

/// What to run, and on what.
#[derive(Args, Clone)]
pub struct PassFlags {
    /// Whether nobody will read all the blockers of a loop, or the remarks on seeds.
    #[arg(skip)]
    pub brief_refusals: bool,
    /// Whether most machines will run a clone in the place of each function.
    #[arg(skip)]
    pub is_fallback: bool,
    /// Whether somebody will read the names of values and the cost of each recipe.
    #[arg(skip)]
    explains_costs: bool,
    /// Whether the program is to count its loops.
    #[arg(skip)]
    pub counts: bool,
    /// A target that no option has named: that of a back end other than LLVM, or of a clone.
    #[arg(skip)]
    back_end: Option<Target>,
    /// The passes to run, separated by commas; "" only reads and writes [default: loop-vectorize,bottom-up-vec]
    #[arg(long, value_name = "PIPELINE", value_parser = |text: &str| Pipeline::parse(text).map(|pipeline| (text.to_owned(), pipeline)))]
    passes: Option<Spelled<Pipeline>>,
    /// The machine to vectorize for [default: each function's own attributes]
    #[arg(long, value_name = "NAME", value_parser = PossibleValuesParser::new(Target::NAMES).try_map(|name| Target::named(&name).map(|target| (name, target))))]
    target: Option<Spelled<Target>>,
    /// Use this many lanes in the main loop, if that is legal
    #[arg(long, value_name = "N", value_parser = parse_lanes)]
    force_vf: Option<u32>,
    /// Keep this many vectors in flight in the main loop, if that is legal
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=i64::from(Options::MAX_UF)))]
    force_uf: Option<u32>,
    /// Use this many lanes in the stage after the main loop, if that is legal
    #[arg(long, value_name = "N", value_parser = parse_lanes)]
    force_epilogue_vf: Option<u32>,
    /// Run the last iterations this way, if that is legal
    #[arg(long, value_parser = tail_parser())]
    tail: Option<Tail>,
    /// Whether main loops have scalable vectors, where the target has them [default: auto]
    #[arg(long, value_name = "WHEN", value_enum)]
    scalable: Option<When>,
    /// Never read outside an object, not even in a page that the scalar loop reads
    #[arg(long)]
    stay_in_objects: bool,
    /// Let every search read on to the end of a page; Valgrind then reports it, and memory tagging faults
    #[arg(long, conflicts_with = "stay_in_objects")]
    read_whole_pages: bool,
    /// Verify plans after each transform, and fail on a fault in vplan instead of leaving the function scalar
    #[arg(long)]
    pub verify_each: bool,
    /// Print the time that each pass took
    #[arg(long)]
    pub time_passes: bool,
    /// Print each function after this pass, or after all
    #[arg(long, value_name = "PASS", value_parser = PossibleValuesParser::new(Registry::default().function_passes().map(|pass| pass.name).chain(["all"])))]
    print_after: Vec<String>,
    /// Write every function from vplan's own IR, changed or not
    #[arg(long)]
    pub reprint: bool,
    /// Run the passes on this function alone; may be repeated
    #[arg(long, value_name = "NAME")]
    pub only_function: Vec<String>,
    /// Leave this function alone; may be repeated
    #[arg(long, value_name = "NAME")]
    skip_function: Vec<String>,
    /// Vectorize only the first N loops and seeds that can be
    #[arg(long, value_name = "N")]
    pub bisect_limit: Option<u64>,
}

/// When something is done.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum When {
    /// By cost, unless a width is forced
    Auto,
    /// Wherever that is legal
    Always,
    /// Nowhere
    Never,
}

impl PassFlags {
    /// The part that the vectorizer itself reads.
    pub fn options(&self) -> Options {
        let mut options = Options::default();
        options.force_vf = self.force_vf;
        options.force_uf = self.force_uf;
        options.force_epilogue_vf = self.force_epilogue_vf;
        options.tail = self.tail;
        options.scalable = self.scalable.filter(|&when| when != When::Auto).map(|when| when == When::Always);
        options.stay_in_objects = self.stay_in_objects;
        options.read_whole_pages = self.read_whole_pages;
        options.verify_each = self.verify_each;
        options.brief_refusals = self.brief_refusals;
        options.explain_costs = self.explains_costs;
        options
    }

    /// The same flags, for a run whose costs are shown.
    pub fn explaining_costs(&self) -> Self {
        Self { explains_costs: true, ..self.clone() }
    }

    /// The options that steer the passes within a function, as they are written on a command line.
    pub fn choices(&self) -> Vec<String> {
        let number = |number: Option<u32>| number.map(|number| number.to_string());
        let options = [
            ("target", self.target.as_ref().map(|(name, _)| name.clone())),
            ("force-vf", number(self.force_vf)),
            ("force-uf", number(self.force_uf)),
            ("force-epilogue-vf", number(self.force_epilogue_vf)),
            ("tail", self.tail.map(|tail| tail.to_string())),
            ("scalable", self.scalable.and_then(|when| when.to_possible_value()).map(|it| it.get_name().to_owned())),
            ("passes", self.passes.as_ref().map(|(text, _)| text.clone())),
        ];
        let options = options.into_iter().filter_map(|(name, value)| Some(format!("--{name}={}", value?)));
        let switches = [("--stay-in-objects", self.stay_in_objects), ("--read-whole-pages", self.read_whole_pages)];
        let switches = switches.into_iter().filter(|&(_, is_on)| is_on).map(|(name, _)| name.to_owned());
        options.chain(switches).collect()
    }

    /// The passes to run.
    pub fn pipeline(&self, scope: Scope) -> Pipeline {
        match &self.passes {
            Some((_, pipeline)) => pipeline.clone(),
            None if !scope.loops => Pipeline::parse("bottom-up-vec").expect("the pass is built in"),
            None if scope.straight_line => Pipeline::default(),
            None => Pipeline::parse("loop-vectorize").expect("the pass is built in"),
        }
    }

    /// The machine to vectorize for, if the user chose one.
    pub fn target(&self) -> Option<&Target> {
        self.back_end.as_ref().or(self.target.as_ref().map(|(_, target)| target))
    }

    /// The name that `--target` gives.
    pub fn target_name(&self) -> Option<&str> {
        self.target.as_ref().map(|(name, _)| name.as_str())
    }

    /// The same choices, for a run of the passes that nobody is to hear of or to count.
    pub fn for_trial(&self) -> Self {
        Self { counts: false, print_after: Vec::new(), ..self.clone() }
    }

    /// The same flags, for a function whose clones take most machines.
    pub fn for_fallback(&self) -> Self {
        Self { is_fallback: true, ..self.clone() }
    }

    /// Vectorizes for this machine, whatever the functions say.
    pub fn use_target(&mut self, target: Target) {
        self.back_end = Some(target);
    }

    /// Vectorizes for what Cranelift can do on a machine.
    pub fn use_cranelift(&mut self, isa: &dyn TargetIsa) -> anyhow::Result<()> {
        let target = vplan_cranelift::target(isa).with_context(|| format!("vplan knows no {} machine", isa.name()))?;
        self.use_target(target.clone());
        Ok(())
    }

    /// For Cranelift's IR: whether the loop vectorizer runs. No other pass can.
    pub fn runs_loop_vectorizer_alone(&self) -> Result<bool, Failure> {
        match self.passes.as_ref().map(|(text, _)| text.trim()) {
            None | Some("loop-vectorize") => Ok(true),
            Some("") => Ok(false),
            Some(_) if self.plan_passes().is_some() => Ok(true),
            Some(_) => Err(Failure::Usage("the only pass for a .clif file is loop-vectorize".into())),
        }
    }

    /// The table of plan passes, if the whole pipeline is one `loop-vectorize<...>`.
    pub fn plan_passes(&self) -> Option<Passes> {
        let (text, _) = self.passes.as_ref()?;
        let arguments =
            text.trim().strip_prefix("loop-vectorize")?.trim_start().strip_prefix('<')?.strip_suffix('>')?;
        Registry::default().parse_plan_passes(arguments).ok()
    }

    /// Whether the passes run on the function with this symbol.
    pub fn selects(&self, function: &str) -> bool {
        let is_in = |names: &[String]| names.iter().any(|name| is_named(Level::without_suffix(function), name));
        (self.only_function.is_empty() || is_in(&self.only_function)) && !is_in(&self.skip_function)
    }

    /// Every function that an option names.
    pub fn named_functions(&self) -> impl Iterator<Item = &str> {
        self.only_function.iter().chain(&self.skip_function).map(String::as_str)
    }

    /// Whether functions are printed after this pass.
    pub fn prints_after(&self, pass: &str) -> bool {
        self.print_after.iter().any(|name| name == pass || name == "all")
    }
}

fn parse_lanes(text: &str) -> Result<u32, String> {
    let lanes =
        text.parse().ok().filter(|lanes: &u32| lanes.is_power_of_two() && (2..=Options::MAX_VF).contains(lanes));
    lanes.ok_or_else(|| format!("expected a power of two from 2 to {}", Options::MAX_VF))
}

fn tail_parser() -> impl TypedValueParser<Value = Tail> {
    PossibleValuesParser::new(Tail::ALL.iter().map(|tail| tail.name()))
        .try_map(|name| Tail::ALL.iter().copied().find(|tail| tail.name() == name).ok_or("no such tail"))
}

/// How remarks are written.
#[derive(Clone, Copy, ValueEnum)]
pub enum RemarkFormat {
    /// For people
    Text,
    /// One object a line
    Json,
}

/// Whether to report on each loop and seed, and where.
#[derive(Args)]
pub struct RemarkFlags {
    /// Say what was done with each loop, and with straight-line code
    #[arg(long, value_name = "FORMAT")]
    pub remarks: Option<RemarkFormat>,
    /// Where remarks go [default: standard error]
    #[arg(long, value_name = "FILE", requires = "remarks")]
    pub remarks_output: Option<PathBuf>,
    /// Make the program count what its loops do, and append that to $VPLAN_COUNTS or vplan.counts, for `vplan report`
    #[arg(long)]
    pub count: bool,
}

impl RemarkFlags {
    /// Whether anybody will read of each loop, with its place and its blockers.
    pub fn tells_of_loops(&self) -> bool {
        self.remarks.is_some() || self.count
    }
}

/// The options that the plugin reads from the environment, and so `vplan cc` and `vplan cargo`.
#[derive(Parser)]
#[command(name = "VPLAN_FLAGS", no_binary_name = true, args_override_self = true)]
#[command(override_usage = "VPLAN_FLAGS='[OPTIONS]' vplan cc [CLANG'S ARGUMENTS]")]
pub struct BuildFlags {
    #[command(flatten)]
    pub passes: PassFlags,
    #[command(flatten)]
    pub remarks: RemarkFlags,
    /// Run LLVM's vectorizers on what vplan leaves
    #[arg(long)]
    pub then_llvm: bool,
    /// Also compile functions that gain enough for these levels, and choose at run time
    #[arg(long, value_name = "LEVELS", value_delimiter = ',', conflicts_with = "target")]
    pub dispatch: Vec<Level>,
}

impl BuildFlags {
    pub fn from_environment() -> anyhow::Result<Self> {
        let text = std::env::var_os("VPLAN_FLAGS").unwrap_or_default();
        let words = text.to_str().and_then(shlex::split);
        let words = words.ok_or(Failure::Usage("VPLAN_FLAGS has an unclosed quote, or is not UTF-8".into()))?;
        let mut flags = Self::parse_from(words);
        flags.passes.counts = flags.remarks.count;
        Ok(flags)
    }
}

/// What the compiler's own flags, and the source, allow to be vectorized.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Scope {
    /// Whether the pipeline has a loop vectorizer at all.
    pub loops: bool,
    /// Any loop that the source does not rule out. Otherwise only those that a pragma asks for, as at `-O1`.
    pub all_loops: bool,
    /// Straight-line code.
    pub straight_line: bool,
    /// Lanes that run together because the source says that its iterations are independent.
    pub promised_loops: bool,
    /// The N of the glibc 2.N whose vector functions may be called, if the source has shown that.
    pub glibc: Option<u32>,
}

impl Scope {
    pub const ALL: Self = Self { loops: true, all_loops: true, straight_line: true, promised_loops: true, glibc: None };
}
