//! One file's table for Cranelift: each kernel as its IR, compiled as it is and after vplan has vectorized it in place.

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use vplan_cranelift::cranelift_codegen::ir::Function;
use vplan_cranelift::cranelift_codegen::isa::TargetIsa;
use vplan_cranelift::cranelift_codegen::{Context, control::ControlPlane};
use vplan_llvm::Module;
use vplan_tests::{KernelFile, Runner, geometric_mean};

const ROUNDS: usize = 15;

/// Both versions of a function as machine code.
struct Compiled {
    code: [Vec<u8>; 2],
    /// How many loops it has, and how many of them are vectorized.
    loops: [usize; 2],
    /// The time to vectorize it, over the time that Cranelift takes for the result.
    effort: f64,
}

/// Prints the table, and gives the number of kernels that are wrong.
pub fn race(runner: &Runner, file: &KernelFile) -> Result<usize> {
    let text = file.scalar_ir()?;
    let isa = vplan_cranelift::jit::host()?;
    let module = Module::parse(&text)?;
    let mut speedups = Vec::new();
    let mut efforts = [Vec::new(), Vec::new()];
    let mut wrong = 0;
    println!(
        "\n{}, through Cranelift\n{:22}{:>10}{:>11}{:>8}{:>18}",
        file.title(),
        "",
        "scalar ns",
        "vectorized",
        "vplan",
        "vectorize/compile"
    );
    for index in 0..module.function_count() {
        let name = module.function_name(index);
        let function = module.read_function(index)?.function;
        let kernel = file.kernels.iter().find(|kernel| kernel.name == name);
        let compiled =
            vplan_cranelift::translate(&function, &*isa).map_err(Into::into).and_then(|it| compile(&it, &*isa));
        efforts.iter_mut().zip([false, true]).for_each(|(all, has_loops)| {
            all.extend(compiled.iter().filter(|it| (it.loops[0] > 0) == has_loops).map(|it| it.effort));
        });
        match (kernel, compiled) {
            (None, _) => {}
            (Some(_), Err(error)) => println!("{name:22}{error}"),
            (Some(kernel), Ok(Compiled { code, loops: [all, vectorized], effort })) => {
                let builds = [file.build_from_code(&[(name, &code[0])])?, file.build_from_code(&[(name, &code[1])])?];
                if let Some(fault) = runner.check_exactly(file, kernel, &builds)?.into_iter().flatten().next() {
                    println!("{name:22}WRONG: {fault}");
                    wrong += 1;
                } else if kernel.timed_n > 0 {
                    let times = runner.time(file, kernel, &[&builds[0], &builds[1]])?;
                    speedups.push(times[0] / times[1]);
                    println!(
                        "{name:22}{:10.0}{vectorized:6} of {all}{:8.2}{effort:18.2}",
                        times[0],
                        times[0] / times[1]
                    );
                }
            }
        }
    }
    let [straight, looping] = efforts.map(|all| geometric_mean(all.into_iter()));
    if let Some((speedup, effort)) = geometric_mean(speedups.into_iter()).zip(looping) {
        println!("{:43}{speedup:8.2}{effort:18.2}", "geometric mean");
    }
    straight.into_iter().for_each(|effort| println!("{:51}{effort:18.4}", "functions with no loop"));
    Ok(wrong)
}

fn compile(scalar: &Function, isa: &dyn TargetIsa) -> Result<Compiled> {
    let code_of = |function: &Function| {
        let mut context = Context::for_function(function.clone());
        let start = Instant::now();
        let code = context.compile(isa, &mut ControlPlane::default()).map_err(|error| anyhow!(error.inner))?;
        ensure!(code.buffer.relocs().is_empty(), "it needs a library");
        Ok((code.code_buffer().to_vec(), start.elapsed()))
    };
    let mut compiled = Compiled { code: [code_of(scalar)?.0, Vec::new()], loops: [0; 2], effort: 0.0 };
    let mut best = [Duration::MAX; 2];
    for _ in 0..ROUNDS {
        let mut vector = scalar.clone();
        let start = Instant::now();
        let remarks = vplan_cranelift::vectorize(&mut vector, isa)?;
        let vectorizing = start.elapsed();
        let (code, compiling) = code_of(&vector)?;
        best = [best[0].min(vectorizing), best[1].min(compiling)];
        (compiled.code[1], compiled.loops) =
            (code, [remarks.len(), remarks.iter().filter(|it| it.decision.is_some()).count()]);
    }
    Ok(Compiled { effort: best[0].div_duration_f64(best[1]), ..compiled })
}
