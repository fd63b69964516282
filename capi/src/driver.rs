//! Runs the passes over each function of a module.

use std::thread;

use vplan_llvm::places::{Place, loop_places};
use vplan_llvm::{FunctionText, Module, ReadFunction, Targets};
use vplan_vectorize::Context;

use crate::error::{Error, VplanErrorKind, contain};
use crate::options::VplanOptions;
use crate::remark::Report;

/// A module after the passes.
#[derive(Default)]
pub(crate) struct Done {
    pub text: Vec<u8>,
    pub is_changed: bool,
    pub printed: String,
    pub reports: Vec<Report>,
}

/// What is left of a function once it is dropped.
#[derive(Default)]
struct Transformed {
    /// `None` if it has not changed.
    text: Option<FunctionText>,
    printed: String,
    reports: Vec<Report>,
    /// What is left of the bisect limit.
    budget: Option<u64>,
}

/// Does the work on a thread of its own, since the caller's stack may be too small for input that nests deeply.
pub(crate) fn run(bytes: &[u8], options: &VplanOptions) -> Result<Done, Error> {
    thread::scope(|scope| {
        let builder = thread::Builder::new().name("vplan".into()).stack_size(vplan_llvm::STACK_BYTES);
        let worker = builder.spawn_scoped(scope, || run_here(bytes, options));
        let worker =
            worker.map_err(|error| Error::new(VplanErrorKind::System, format!("cannot start a thread: {error}")))?;
        worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn run_here(bytes: &[u8], options: &VplanOptions) -> Result<Done, Error> {
    let mut module = Module::parse(vplan_llvm::decode(bytes)?)?;
    options.glibc.into_iter().for_each(|minor| module.assume_glibc(minor));
    let targets = Targets::new(&module, options.target_for(&module).as_ref());
    let runner = Runner { module: &module, targets: &targets, options };

    let mut done = Done::default();
    let unknown = (0..module.function_count()).find_map(|index| targets.of(index).err());
    done.reports.extend(unknown.map(Report::of_unknown_target));
    let mut texts: Vec<Option<FunctionText>> = Vec::new();
    let mut budget = options.bisect_limit;
    for index in 0..module.function_count() {
        let transformed = runner.run(index, budget)?;
        budget = transformed.budget;
        done.is_changed |= transformed.text.is_some();
        done.printed += &transformed.printed;
        done.reports.extend(transformed.reports);
        texts.push(transformed.text);
    }
    module.write(texts, &mut done.text).map_err(|error| Error::new(VplanErrorKind::Fault, error))?;
    Ok(done)
}

/// What all the functions of a module share.
struct Runner<'a> {
    module: &'a Module<'a>,
    targets: &'a Targets,
    options: &'a VplanOptions,
}

impl Runner<'_> {
    /// A fault in a pass spoils no more than the vectorization of this function.
    fn run(&self, index: usize, budget: Option<u64>) -> Result<Transformed, Error> {
        let name = self.module.function_name(index);
        let read = self.module.read_function(index)?;
        let untouched = Transformed { budget, ..Transformed::default() };
        if !self.options.selects(name) {
            return Ok(untouched);
        }
        match contain(|| self.transform(index, read, budget)) {
            Err(fault) if self.options.choices.verify_each => {
                Err(Error::new(fault.kind, format!("in `{name}`: {}", fault.message)))
            }
            Err(fault) => Ok(Transformed { reports: vec![Report::of_fault(name, &fault.message)], ..untouched }),
            transformed => transformed,
        }
    }

    fn transform(&self, index: usize, mut read: ReadFunction, budget: Option<u64>) -> Result<Transformed, Error> {
        let module = self.module;
        let name = module.function_name(index);
        // The passes may remove a loop, with the instructions that tell where it is.
        let mut places = loop_places(module, &read.function);
        let mut context = Context::new(self.targets.of(index).ok(), &self.options.choices);
        context.budget = budget;
        let outcome = self.options.pipeline.run(&mut read.function, &mut context);
        let outcome = outcome.map_err(|error| Error::new(VplanErrorKind::Fault, error))?;

        let mut reports: Vec<Report> = Vec::new();
        for remark in &outcome.remarks {
            let place = places.remove(&remark.header).or_else(|| Place::new(module, remark.location));
            reports.push(Report::of_loop(name, place, remark));
        }
        reports.extend(outcome.seeds.iter().map(|seed| Report::of_seed(name, Place::new(module, seed.location), seed)));
        // The target matters only to a function that has something to vectorize.
        let assumed = self.targets.assumed(index).filter(|_| !reports.is_empty());
        reports.extend(outcome.skips.iter().map(|skip| Report::of_skip(name, skip)));
        reports.extend(assumed.map(|target| Report::of_assumed_target(name, target)));

        let text = outcome.changed.then(|| module.write_function(&read));
        Ok(Transformed { text, printed: outcome.printed, reports, budget: context.budget })
    }
}

#[cfg(test)]
mod tests {
    use vplan_ir::Function;
    use vplan_vectorize::{Outcome, PassError, Registry};

    use super::*;

    const TEXT: &str = "target triple = \"x86_64-linux-gnu\"
define void @panics() {\n  ret  void\n}
define void @breaks() {\n  ret  void\n}
define void @works() {\n  ret  void\n}\n";

    /// No input is known to make a built-in pass fail, so this one does what each function's name says.
    fn faulty_pass(function: &mut Function, _context: &mut Context<'_>) -> Result<Outcome, PassError> {
        assert!(function.name != "panics", "a planted fault");
        if function.name == "breaks" {
            function.add_block();
        }
        let mut outcome = Outcome::default();
        outcome.changed = true;
        Ok(outcome)
    }

    fn faulty_options() -> VplanOptions {
        let mut registry = Registry::default();
        registry.add_function_pass("faulty", "Fails", |arguments| arguments.options([]).map(|[]| faulty_pass));
        let mut options = VplanOptions::default();
        options.pipeline = registry.parse("faulty").unwrap();
        options
    }

    #[test]
    fn a_fault_spoils_only_its_function() {
        let done = run(TEXT.as_bytes(), &faulty_options()).unwrap();
        let faults: Vec<_> = done.reports.iter().map(|report| (report.function.as_str(), report.reason)).collect();
        assert_eq!(faults, [("panics", "fault"), ("breaks", "fault")]);
        assert!(done.reports[0].message.contains("panic: a planted fault"));
        // Only a function that is printed again loses its second space.
        assert_eq!(
            String::from_utf8(done.text).unwrap(),
            TEXT.replace("works() {\n  ret  void", "works() {\n  ret void")
        );
    }

    #[test]
    fn a_fault_is_an_error_under_verify_each() {
        let mut options = faulty_options();
        options.set("verify-each", "true").unwrap();
        let error = run(TEXT.as_bytes(), &options).err().unwrap();
        assert_eq!(
            (error.kind, error.message.as_str()),
            (VplanErrorKind::Fault, "in `panics`: panic: a planted fault")
        );
    }
}
