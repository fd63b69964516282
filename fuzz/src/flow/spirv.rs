//! A function's control flow as SPIR-V assembly, for a validator that shares nothing with us.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use slotmap::SecondaryMap;
use vplan_ir::{Block, Function, InstKind};

/// The rules of structured control flow hold for shaders.
const START: &str = "OpCapability Shader
OpCapability Linkage
OpMemoryModel Logical GLSL450
%void = OpTypeVoid
%bool = OpTypeBool
%int = OpTypeInt 32 0
%signature = OpTypeFunction %void
%flag = OpUndef %bool
%number = OpUndef %int
%flow = OpFunction %void None %signature";

fn assembly(function: &Function) -> String {
    let labels: SecondaryMap<Block, String> = function.blocks().zip((0..).map(|it| format!("%b{it}"))).collect();
    let mut lines = vec![START.to_owned()];
    for block in function.blocks() {
        lines.push(format!("{} = OpLabel", labels[block]));
        lines.extend(function.body(block).filter_map(|(_, inst)| {
            Some(match (&inst.kind, &inst.blocks.iter().map(|&to| &labels[to]).collect_vec()[..]) {
                (InstKind::Merge, [merge]) => format!("OpSelectionMerge {merge} None"),
                (InstKind::Merge, [merge, latch]) => format!("OpLoopMerge {merge} {latch} None"),
                (InstKind::Switch, [default, cases @ ..]) => {
                    let cases = cases.iter().enumerate().map(|(number, to)| format!("{number} {to}"));
                    format!("OpSwitch %number {default} {}", cases.format(" "))
                }
                (InstKind::Return, _) => "OpReturn".into(),
                (InstKind::Unreachable, _) => "OpUnreachable".into(),
                _ if !inst.is_terminator() => return None,
                (_, [only]) => format!("OpBranch {only}"),
                (_, targets) => format!("OpBranchConditional %flag {}", targets.iter().format(" ")),
            })
        }));
    }
    lines.join("\n") + "\nOpFunctionEnd\n"
}

/// Has `spirv-val` check the blocks, branches and markers of a function.
pub(super) fn validate(function: &Function) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let text = assembly(function);
    fs::write(folder.path().join("flow.spvasm"), &text)?;
    for (tool, files) in [("spirv-as", &["flow.spvasm", "-o", "flow.spv"][..]), ("spirv-val", &["flow.spv"])] {
        let output = Command::new(tool).current_dir(&folder).args(["--target-env", "spv1.5"]).args(files).output();
        let output = output.with_context(|| format!("cannot run {tool}, from the package spirv-tools"))?;
        ensure!(output.status.success(), "{}\n{text}", String::from_utf8_lossy(&output.stderr));
    }
    Ok(())
}
