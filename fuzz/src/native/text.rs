//! Generated functions as LLVM text, and the C that calls them.

use anyhow::{Context, Result};
use itertools::Itertools;
use slotmap::SecondaryMap;
use vplan_ir::{Block, Function, Scalar, Value};
use vplan_llvm::Module;

/// A module in which function number `i` is named `{prefix}{i}`. The functions return nothing and take scalars.
///
/// The writer prints only functions that it has read, so each is read as an empty shell and then filled.
pub(super) fn module(functions: &[&Function], prefix: &str, triple: &str, attributes: &str) -> Result<String> {
    let mut shells = format!("target triple = \"{triple}\"\n");
    for (position, function) in functions.iter().enumerate() {
        let parameters = function.arguments().iter().map(|&argument| parameter(function, argument)).join(", ");
        shells += &format!("\ndefine void @{prefix}{position}({parameters}) #0 {{\nshell:\n  unreachable\n}}\n");
    }
    shells += &format!("\nattributes #0 = {{ nounwind {attributes} }}\n");
    let module = Module::parse(&shells)?;
    let texts = functions.iter().enumerate().map(|(position, function)| {
        let mut read = module.read_function(position)?;
        read.function.attrs.needed_vector_bits = function.attrs.needed_vector_bits;
        replace_body(&mut read.function, function)?;
        Ok(Some(module.write_function(&read)))
    });
    let mut text: Vec<u8> = Vec::new();
    module.write(texts.collect::<Result<_>>()?, &mut text)?;
    Ok(String::from_utf8(text)?)
}

fn parameter(function: &Function, argument: Value) -> String {
    let mut text = match function.ty(argument).element() {
        Scalar::F16 => "half".into(),
        Scalar::BF16 => "bfloat".into(),
        Scalar::F32 => "float".into(),
        Scalar::F64 => "double".into(),
        other => other.to_string(),
    };
    let attrs = function.value_attrs(argument);
    text.extend(attrs.no_alias.then_some(" noalias"));
    text.extend((attrs.align > 0).then(|| format!(" align {}", attrs.align)));
    text.extend((attrs.readable_bytes > 0).then(|| format!(" dereferenceable({})", attrs.readable_bytes)));
    text
}

fn replace_body(shell: &mut Function, source: &Function) -> Result<()> {
    shell.remove_block(shell.entry().context("the shell has a block")?);
    let blocks: SecondaryMap<Block, Block> = source.blocks().map(|block| (block, shell.add_block())).collect();
    let arguments = source.arguments().iter().copied().zip(shell.arguments().iter().copied());
    let mut values: SecondaryMap<Value, Value> = arguments.collect();
    let insts = || source.blocks().flat_map(|block| source.body(block).map(move |(value, inst)| (block, value, inst)));
    for (block, value, inst) in insts() {
        let end = shell.insts(blocks[block]).len();
        values.insert(value, shell.insert(blocks[block], end, inst.clone(), source.ty(value)));
    }
    for (_, value, inst) in insts() {
        let mut copy = |operand: Value| shell.add_value(source.def(operand).clone(), source.ty(operand));
        let operands =
            inst.operands.iter().map(|&operand| values.get(operand).copied().unwrap_or_else(|| copy(operand)));
        let operands = operands.collect();
        let copied = shell.inst_mut(values[value]).context("the copy is an instruction")?;
        (copied.operands, copied.blocks) = (operands, inst.blocks.iter().map(|&block| blocks[block]).collect());
        if let Some(hints) = source.loop_hints(value) {
            *shell.loop_hints_mut(values[value]) = hints.clone();
        }
    }
    Ok(())
}

/// Defines the driver's `kernels`: for each function, one entry for each prefix.
pub(super) fn callers(functions: &[&Function], prefixes: &[&str]) -> String {
    let mut text =
        String::from("#include <stdint.h>\n#define AS(T, w) ((union { uint64_t word; T value; }){w}.value)\n");
    let mut entries: Vec<String> = Vec::new();
    for ((position, function), prefix) in functions.iter().enumerate().cartesian_product(prefixes) {
        let types = function.arguments().iter().map(|&argument| match function.ty(argument).element() {
            Scalar::F16 => "_Float16".into(),
            Scalar::BF16 => "__bf16".into(),
            Scalar::F32 => "float".into(),
            Scalar::F64 => "double".into(),
            Scalar::Ptr => "void *".into(),
            integer => format!("uint{}_t", integer.bits()),
        });
        let (types, name): (Vec<String>, String) = (types.collect(), format!("{prefix}{position}"));
        let arguments = types.iter().enumerate().map(|(index, ty)| format!("AS({ty}, words[{index}])")).join(", ");
        text += &format!("void {name}({});\n", types.join(", "));
        text += &format!("static void call_{name}(const uint64_t *words) {{ {name}({arguments}); }}\n");
        entries.push(format!("call_{name}"));
    }
    text + &format!("void (*const kernels[])(const uint64_t *) = {{{}}};\n", entries.join(", "))
}
