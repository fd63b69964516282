//! Reads a listing of RISC-V. Unlike the others it has state (`vsetvli`), branches that are work, and vectors that are
//! passed through memory.

mod instruction;
mod setting;

use std::collections::HashSet;

use vplan_ir::target::Work;

use self::instruction::is_branch;
pub use self::setting::Setting;
use super::{Instruction, Register, lines};

/// The instructions of a probe for `work`, whose own scalars take the first `integer_parameters` general registers.
pub fn read(listing: &str, work: Work, integer_parameters: usize) -> Vec<Instruction> {
    // Vectors that do not fit the registers for arguments lie on the stack, or where a further argument points. A loop
    // would not pass them, and the planner prices its own spills.
    let mut frame: HashSet<Register> = HashSet::from(["sp".into()]);
    // The scalars to pack are no arguments, and may be in any register.
    if work != Work::Pack {
        frame.extend((integer_parameters..8).map(|number| format!("a{number}")));
    }
    // Lanes may well go to or from scalars by way of the stack.
    let pays_for_stack = matches!(work, Work::Pack | Work::Unpack);
    let mut constants = HashSet::new();
    let mut setting = None;
    let mut has_branched = false;
    let mut code = vec![];
    for text in lines(listing) {
        let (mnemonic, operands) = text.split_once(' ').unwrap_or((&text, ""));
        if is_frame(mnemonic, operands) {
            continue;
        }
        if is_setting(mnemonic) {
            setting = Setting::read(operands);
        }
        let (mut inst, is_copy) = instruction::read(mnemonic, operands, setting.filter(|_| !is_setting(mnemonic)));
        let accesses_memory = operands.contains('(');
        let reads_frame = inst.reads.iter().any(|register| frame.contains(register));
        let is_constant = inst.follows_from(&constants) || is_setting(mnemonic);
        let is_frame_address = reads_frame && !accesses_memory && inst.follows_from(&(&frame | &constants));
        let passes_vector = reads_frame && accesses_memory && mnemonic.starts_with('v');
        if passes_vector {
            // Its address may be in another register, where `uses_stack` would miss it.
            inst.reads.push("sp".into());
        }
        // With no instruction to select, a copy or a constant behind a branch is how a choice is made.
        let is_choice = has_branched && !inst.uses_vectors();
        inst.is_free = is_constant || (is_copy && !is_choice) || is_frame_address || (passes_vector && !pays_for_stack);
        inst.mark_results(&mut constants, is_constant && !is_choice);
        inst.mark_results(&mut frame, is_frame_address);
        has_branched |= is_branch(mnemonic);
        code.push(inst);
    }
    charge_for_settings(&mut code);
    code
}

fn is_frame(mnemonic: &str, operands: &str) -> bool {
    let target = operands.split(", ").next().unwrap_or_default();
    let is_kept_for_caller = target == "ra" || target.trim_start_matches('f').starts_with('s');
    let saves = matches!(mnemonic, "sd" | "ld" | "fsd" | "fld") && is_kept_for_caller && operands.ends_with("(sp)");
    matches!(mnemonic, "ret" | "j") || matches!(target, "sp" | "sink") || saves
}

fn is_setting(mnemonic: &str) -> bool {
    mnemonic.starts_with("vset")
}

/// Makes a loop pay for each `vsetvli` that changes the setting between two instructions that it pays for. It shares
/// the first with the work before.
fn charge_for_settings(code: &mut [Instruction]) {
    let asked_for = |inst: &Instruction| inst.text.split_once(", ").map(|(_, setting)| setting.to_owned());
    let mut latest = None;
    let mut in_force = None;
    for index in 0..code.len() {
        if is_setting(code[index].mnemonic()) {
            latest = Some(index);
        } else if code[index].uses_vectors()
            && !code[index].is_free
            && let Some(latest) = latest.take()
        {
            let setting = asked_for(&code[latest]);
            code[latest].is_free = in_force.is_none() || in_force == setting;
            in_force = setting;
        }
    }
}
