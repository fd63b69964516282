//! A whole back end for the smallest instruction set. It vectorizes some loops, writes them as C, compiles that with `$CC` or `cc`,
//! and compares what the program prints with what the interpreter makes of the scalar loops.

mod emit;

use std::error::Error;
use std::process::Command;
use std::{env, fs};

use vplan_ir::interpret::{Interpreter, Memory};
use vplan_ir::{Access, BinaryOp, Builder, CastOp, Flags, Function, IntPredicate, Intrinsic, Op, Scalar, Value};
use vplan_legalize::{Contract, InstructionSet, legalize};

const COUNT: u64 = 203;

/// `do { a[i] = map(a[i]); sum += a[i]; } while (++i != n); return sum;`
fn kernel(name: &str, element: Scalar, map: fn(&mut Builder<'_>, Value) -> Value) -> Function {
    let mut function = Function::new(name, &[Scalar::Ptr.into(), Scalar::I64.into()], Scalar::I32.into());
    let (array, count) = (function.arguments()[0], function.arguments()[1]);
    let [entry, body, exit] = [(); 3].map(|()| function.add_block());
    let mut ir = Builder::new(&mut function, entry);
    let (zero, one, no_sum) = (ir.int(Scalar::I64, 0), ir.int(Scalar::I64, 1), ir.int(Scalar::I32, 0));
    ir.jump(body);

    ir.block = body;
    let index = ir.phi(Scalar::I64, &[(entry, zero)]);
    let sum = ir.phi(Scalar::I32, &[(entry, no_sum)]);
    let address = ir.ptr_add(array, index, element.bytes(), Flags::empty());
    let old = ir.load(element, address, Access::aligned(element.bytes()));
    let new = map(&mut ir, old);
    ir.store(address, new, Access::aligned(element.bytes()));
    let term = ir.resize(new, Scalar::I32, false);
    let next_sum = ir.op(BinaryOp::Add, &[sum, term]);
    let next = ir.op(BinaryOp::Add, &[index, one]);
    ir.add_incoming(index, body, next);
    ir.add_incoming(sum, body, next_sum);
    let is_done = ir.op(IntPredicate::Eq, &[next, count]);
    ir.branch(is_done, exit, body);

    ir.block = exit;
    ir.ret(Some(next_sum));
    function
}

fn with(ir: &mut Builder<'_>, op: impl Into<Op>, value: Value, number: i64) -> Value {
    let constant = ir.int(ir.ty(value), number);
    ir.op(op, &[value, constant])
}

/// Each has something that the set lacks: a saturating sum, a count of bits, conversions of 16-bit integers, a floor.
fn kernels() -> [Function; 3] {
    [
        kernel("brighten", Scalar::I8, |ir, byte| with(ir, Intrinsic::UAddSat, byte, 40)),
        kernel("weigh", Scalar::I32, |ir, word| {
            let mixed = with(ir, BinaryOp::Mul, word, 0x9e37_79b9);
            ir.op(Intrinsic::CtPop, &[mixed])
        }),
        kernel("compress", Scalar::I16, |ir, sample| {
            let float = ir.cast(CastOp::SiToFp, sample, Scalar::F32);
            let size = ir.op(Intrinsic::FAbs, &[float]);
            let root = ir.op(Intrinsic::Sqrt, &[size]);
            let signed = ir.op(Intrinsic::CopySign, &[root, float]);
            let whole = ir.op(Intrinsic::Floor, &[signed]);
            ir.cast(CastOp::FpToSi, whole, Scalar::I16)
        }),
    ]
}

/// A line with the result of a kernel, and the bytes that it leaves.
fn interpreted(function: &Function, bytes: &[u8]) -> Result<String, Box<dyn Error>> {
    let mut memory = Memory::default();
    let array = memory.allocate(bytes.len(), 4);
    memory.initialize(array, bytes)?;
    let result = Interpreter::new(function).run(&mut memory, &[Some(array), Some(COUNT)])?;
    let mut line = format!("{} ", result[0].ok_or("the result is poison")?);
    for address in array..array + bytes.len() as u64 {
        line += &format!("{:02x}", memory.load(address, Scalar::I8, 1)?.ok_or("a byte is poison")?);
    }
    Ok(line + "\n")
}

fn output(command: &mut Command) -> Result<String, Box<dyn Error>> {
    let output = command.output().map_err(|error| format!("cannot start {command:?}: {error}"))?;
    if !output.status.success() {
        return Err(
            format!("{command:?} ended with {}\n{}", output.status, String::from_utf8_lossy(&output.stderr)).into()
        );
    }
    Ok(String::from_utf8(output.stdout)?)
}

fn main() -> Result<(), Box<dyn Error>> {
    let set = InstructionSet::smallest(emit::BITS);
    let target = set.target();
    let contract = Contract::from(set);

    let bytes: Vec<u8> = (0..4 * COUNT).map(|index| (index * index / 3) as u8).collect();
    let mut source = emit::PRELUDE.to_owned();
    let mut calls = String::new();
    let mut expected = String::new();
    for mut function in kernels() {
        expected += &interpreted(&function, &bytes)?;
        let outcome = vplan_vectorize::vectorize(&mut function, &target)?;
        let decision = outcome.remarks[0].decision.as_ref().ok_or("a loop has stayed scalar")?;
        println!("{}: {} lanes", function.name, decision.vf);
        legalize(&mut function, &contract, |_| false)?;
        source += &emit::function(&function);
        calls += &format!("  run({});\n", function.name);
    }
    source += &format!(
        r#"static void run(u32 kernel(u64, u64)) {{
  _Alignas(4) u8 bytes[] = {{{}}};
  printf("%u ", kernel((u64)bytes, {COUNT}));
  for (size_t i = 0; i < sizeof bytes; i++) printf("%02x", bytes[i]);
  puts("");
}}
int main(void) {{
{calls}}}
"#,
        bytes.iter().map(|byte| format!("{byte},")).collect::<String>()
    );

    let folder = tempfile::tempdir()?;
    let (file, program) = (folder.path().join("kernels.c"), folder.path().join("kernels"));
    fs::write(&file, source)?;
    let mut compiler = Command::new(env::var_os("CC").unwrap_or("cc".into()));
    output(compiler.args(["-O1", "-Wall", "-Werror", "-ffp-contract=off", "-o"]).args([&program, &file]).arg("-lm"))?;
    assert_eq!(output(&mut Command::new(program))?, expected);
    println!("The compiled C agrees with the interpreter.");
    Ok(())
}

#[test]
fn it_runs() {
    main().unwrap();
}
