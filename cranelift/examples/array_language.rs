//! A compiler for a small array language: it builds vplan's IR, has it vectorized, and runs it through Cranelift.
//!
//! A program is an expression over arrays of floats, such as `max(a * 2 - b, 0)`. It gives an array. Inside `sum(...)`
//! it gives one number, whose terms may be added in any order.
//!
//! ```sh
//! cargo run --release -p vplan-cranelift --features jit --example array_language -- 'sum(a * b)'
//! ```

use std::error::Error;
use std::iter::Peekable;
use std::str::SplitWhitespace;
use std::time::Instant;

use vplan_cranelift::jit::{self, Compiled};
use vplan_ir::{Access, BinaryOp, Builder, Flags, Function, IntPredicate, Intrinsic, Op, Scalar, Type, Value};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// The arrays that a program can read.
const NAMES: [&str; 3] = ["a", "b", "c"];

/// Reads an expression, and emits the code for one element of it.
struct Parser<'a, 'f> {
    tokens: Peekable<SplitWhitespace<'a>>,
    ir: &'a mut Builder<'f>,
    arrays: &'a [Value],
    index: Value,
}

impl Parser<'_, '_> {
    fn expect(&mut self, wanted: &str) -> Result<()> {
        self.tokens.next_if_eq(&wanted).map(drop).ok_or(format!("expected `{wanted}`").into())
    }

    /// Operators from `level` on: first sums, then products.
    fn expression(&mut self, level: usize) -> Result<Value> {
        let levels = [[("+", BinaryOp::FAdd), ("-", BinaryOp::FSub)], [("*", BinaryOp::FMul), ("/", BinaryOp::FDiv)]];
        let Some(operators) = levels.get(level) else { return self.atom() };
        let mut left = self.expression(level + 1)?;
        while let Some(&(_, op)) = operators.iter().find(|(sign, _)| self.tokens.next_if_eq(sign).is_some()) {
            let right = self.expression(level + 1)?;
            left = self.ir.op(op, &[left, right]);
        }
        Ok(left)
    }

    fn atom(&mut self) -> Result<Value> {
        let token = self.tokens.next().ok_or("the program ends too soon")?;
        if let Some(array) = NAMES.iter().position(|&name| name == token) {
            let address = self.ir.ptr_add(self.arrays[array], self.index, 4, Flags::INBOUNDS);
            return Ok(self.ir.load(Scalar::F32, address, Access::aligned(4)));
        }
        let op: Op = match token {
            "(" => return self.expression(0).and_then(|inner| self.expect(")").map(|()| inner)),
            "min" => Intrinsic::MinNum.into(),
            "max" => Intrinsic::MaxNum.into(),
            "sqrt" => Intrinsic::Sqrt.into(),
            "abs" => Intrinsic::FAbs.into(),
            number => {
                return Ok(self.ir.float(Scalar::F32, number.parse().map_err(|_| format!("what is `{number}`?"))?));
            }
        };
        let mut operands = Vec::new();
        for position in 0..op.arity() {
            self.expect(if position == 0 { "(" } else { "," })?;
            operands.push(self.expression(0)?);
        }
        self.expect(")")?;
        Ok(self.ir.op(op, &operands))
    }
}

/// A function of `out, a, b, c, n`, where `n` is at least 1. A sum goes into `out[0]`.
fn build(program: &str) -> Result<Function> {
    let spaced: String =
        program.chars().map(|it| if "+-*/(),".contains(it) { format!(" {it} ") } else { it.into() }).collect();
    let mut tokens = spaced.split_whitespace().peekable();
    let is_sum = tokens.next_if_eq(&"sum").is_some();

    let parameters = [Scalar::Ptr, Scalar::Ptr, Scalar::Ptr, Scalar::Ptr, Scalar::I64].map(Type::from);
    let mut function = Function::new("program", &parameters, Type::VOID);
    let arguments = function.arguments().to_vec();
    let (out, arrays, count) = (arguments[0], &arguments[1..4], arguments[4]);
    // The language makes a new array for each result. Saying so spares the loop its checks for overlap.
    function.value_attrs_mut(out).no_alias = true;

    let [entry, body, exit] = [(); 3].map(|()| function.add_block());
    let mut ir = Builder::new(&mut function, entry);
    let (zero, one, nothing) = (ir.int(Scalar::I64, 0), ir.int(Scalar::I64, 1), ir.float(Scalar::F32, 0.0));
    ir.jump(body);

    ir.block = body;
    let index = ir.phi(Scalar::I64, &[(entry, zero)]);
    let mut parser = Parser { tokens, ir: &mut ir, arrays, index };
    let element = if is_sum { parser.atom()? } else { parser.expression(0)? };
    if let Some(token) = parser.tokens.next() {
        return Err(format!("`{token}` follows the end of the program").into());
    }
    if is_sum {
        let before = ir.phi(Scalar::F32, &[(entry, nothing)]);
        // Without this flag the sum would keep its order, and gain little.
        let total = ir.op_with(BinaryOp::FAdd, Flags::REASSOC, &[before, element]);
        ir.add_incoming(before, body, total);
        Builder::new(ir.function, exit).store(out, total, Access::aligned(4));
    } else {
        let address = ir.ptr_add(out, index, 4, Flags::INBOUNDS);
        ir.store(address, element, Access::aligned(4));
    }
    let next = ir.op_with(BinaryOp::Add, Flags::NUW, &[index, one]);
    ir.add_incoming(index, body, next);
    let is_done = ir.op(IntPredicate::Eq, &[next, count]);
    ir.branch(is_done, exit, body);

    ir.block = exit;
    ir.ret(None);
    vplan_ir::verify(&function)?;
    Ok(function)
}

/// The result of a compiled program, and the seconds that its best run took.
#[allow(unsafe_code, reason = "it calls compiled code")]
fn run(function: &Function, arrays: &[Vec<f32>; 3]) -> Result<(Vec<f32>, f64)> {
    let compiled = Compiled::new(&vplan_cranelift::translate(function, &*jit::host()?)?)?;
    let mut out = vec![0.0_f32; arrays[0].len()];
    let [a, b, c] = [0, 1, 2].map(|array| arrays[array].as_ptr() as u64);
    let arguments = [out.as_mut_ptr() as u64, a, b, c, out.len() as u64];
    let timed = (0..20).map(|_| {
        let start = Instant::now();
        // SAFETY: the function touches the first `n` floats of each array, and writes only to `out`.
        unsafe { compiled.call(&arguments) };
        start.elapsed().as_secs_f64()
    });
    let best = timed.fold(f64::INFINITY, f64::min);
    Ok((out, best))
}

/// Runs a program as it is and vectorized, and gives the result. The numbers are whole, so no sum rounds.
fn evaluate(program: &str) -> Result<Vec<f32>> {
    let scalar = build(program)?;
    let (mut vector, isa) = (scalar.clone(), jit::host()?);
    let target = vplan_cranelift::target(&*isa).ok_or("vplan does not know this machine")?;
    let outcome = vplan_vectorize::vectorize(&mut vector, target)?;
    let remark = &outcome.remarks[0];
    let decision = remark.decision.as_ref().ok_or(format!("not vectorized: {:?}", remark.reason()))?;

    let arrays = [7, 5, 3].map(|period| (0..4099).map(|index| (index % period) as f32).collect());
    let ((expected, slow), (result, fast)) = (run(&scalar, &arrays)?, run(&vector, &arrays)?);
    let is_same = |(a, b): (&f32, &f32)| a == b || (a.is_nan() && b.is_nan());
    let agreement = if result.iter().zip(&expected).all(is_same) { "the same" } else { "rounded differently" };
    println!("{program} = {:?} ...", &result[..8]);
    println!(
        "{} lanes, {} vectors at a time: {agreement}, and {:.1} times as fast",
        decision.vf,
        decision.uf,
        slow / fast
    );
    Ok(result)
}

fn main() -> Result<()> {
    evaluate(&std::env::args().nth(1).unwrap_or("max(a * 2 - b, 0)".into())).map(drop)
}

#[test]
fn programs_give_their_results() {
    let expected: Vec<f32> = (0..4099).map(|index| (index % 7 * 2 - index % 5).max(0) as f32).collect();
    assert_eq!(evaluate("max(a * 2 - b, 0)").unwrap(), expected);
    let total: i32 = (0..4099).map(|index| (index % 7) * (index % 5 + index % 3)).sum();
    assert_eq!(evaluate("sum(a * (b + c))").unwrap()[0], total as f32);
    assert_eq!(evaluate("a +").unwrap_err().to_string(), "the program ends too soon");
}
