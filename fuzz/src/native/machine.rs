//! The processors that `native` compiles for, and whether their code can run here.

use vplan_ir::target::Target;

/// A level or a CPU.
pub(crate) struct Machine {
    pub name: &'static str,
    pub architecture: &'static str,
    /// The extensions that a host of the same architecture needs, as Linux names them in `/proc/cpuinfo`.
    needs: &'static [&'static str],
}

const V2: &str = "ssse3 sse4_2 popcnt";
const V3: &str = "avx2 fma f16c bmi1 bmi2 movbe abm";
const V4: &str = "avx512f avx512vl avx512bw avx512dq avx512cd";
const RV64GC: &str = "+m,+a,+f,+d,+c";
const ICE_LAKE: &str = "avx512vbmi avx512_vbmi2 avx512_vnni avx512_bitalg avx512_vpopcntdq avx512ifma gfni";

/// The named CPUs differ from the levels in their instructions, and in the forms that LLVM picks for them.
pub(crate) const MACHINES: &[Machine] = &[
    Machine::x86("x86-64", &[]),
    Machine::x86("x86-64-v2", &[V2]),
    Machine::x86("x86-64-v3", &[V3]),
    Machine::x86("x86-64-v4", &[V4]),
    Machine { name: "aarch64", architecture: "aarch64", needs: &[] },
    Machine { name: "armv9-a", architecture: "aarch64", needs: &["asimddp sve2"] },
    Machine { name: "rv64gcv", architecture: "riscv64", needs: &["rv64imafdcv"] },
    Machine::x86("skylake-avx512", &[V4]),
    Machine::x86("skylake", &[V3, "adx"]),
    Machine::x86("icelake-server", &[V4, ICE_LAKE]),
    Machine::x86("sapphirerapids", &[V4, ICE_LAKE, "avx_vnni avx512_bf16 avx512_fp16"]),
    Machine::x86("znver3", &[V3, "adx sse4a"]),
    Machine::x86("znver4", &[V4, ICE_LAKE, "avx512_bf16 sse4a"]),
    Machine { name: "neoverse-v1", architecture: "aarch64", needs: &["asimddp i8mm sve"] },
    Machine { name: "neoverse-v2", architecture: "aarch64", needs: &["asimddp i8mm sve2"] },
];

/// Where a machine's code runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Runner {
    Host,
    Qemu,
}

impl Machine {
    const fn x86(name: &'static str, needs: &'static [&'static str]) -> Self {
        Self { name, architecture: "x86_64", needs }
    }

    pub fn named(name: &str) -> anyhow::Result<&'static Self> {
        MACHINES.iter().find(|it| it.name == name).ok_or_else(|| anyhow::anyhow!("unknown target {name:?}"))
    }

    pub fn triple(&self) -> String {
        format!("{}-unknown-linux-gnu", self.architecture)
    }

    /// LLVM's name for it.
    fn cpu(&self) -> &'static str {
        let is_level = self.architecture != "x86_64" && Target::NAMES.contains(&self.name);
        if is_level { self.base_cpu() } else { self.name }
    }

    /// The base level of its architecture, as LLVM names it.
    fn base_cpu(&self) -> &'static str {
        match self.architecture {
            "aarch64" => "generic",
            "riscv64" => "generic-rv64",
            _ => "x86-64",
        }
    }

    /// The attributes of a function for that level.
    pub fn base_attributes(&self) -> String {
        let features = if self.architecture == "riscv64" { RV64GC } else { "" };
        format!(r#""target-cpu"="{}" "target-features"="{features}""#, self.base_cpu())
    }

    /// The attributes of a function for it. As in rustc's, the list of features leaves out what the CPU adds.
    pub fn attributes(&self) -> String {
        let features = match (self.architecture, self.name) {
            ("x86_64", _) => "+cx16",
            (_, "armv9-a") => "+neon,+dotprod,+sve2",
            (_, "rv64gcv") => &format!("{RV64GC},+v"),
            _ => "+neon",
        };
        format!(r#""target-cpu"="{}" "target-features"="{features}""#, self.cpu())
    }

    /// What qemu is to be in each run of a program. Scalable code runs at several lengths of vectors.
    pub fn emulated_cpus(&self) -> Vec<String> {
        let riscv = |bits: u32| format!("rv64,v=true,vext_spec=v1.0,vlen={bits},rvv_ta_all_1s=true,rvv_ma_all_1s=true");
        match self.architecture {
            "riscv64" => [128, 256, 1024].map(riscv).into(),
            _ if self.needs.iter().any(|need| need.contains("sve")) => {
                [16, 32, 256].map(|bytes| format!("max,sve-default-vector-length={bytes}")).into()
            }
            _ => vec!["max".into()],
        }
    }

    pub fn target(&self) -> Target {
        let of_cpu = || Target::for_machine(&self.triple(), Some(self.name), None, None, None);
        Target::named(self.name).or_else(|_| of_cpu()).expect("vplan knows each architecture")
    }

    /// Nothing if its code can only be compiled.
    pub fn runner(&self) -> Option<Runner> {
        let cpuinfo = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
        self.runner_on(std::env::consts::ARCH, &cpuinfo)
    }

    fn runner_on(&self, architecture: &str, cpuinfo: &str) -> Option<Runner> {
        let mut needs = self.needs.iter().flat_map(|group| group.split(' '));
        if architecture == self.architecture && needs.all(|need| cpuinfo.split_whitespace().any(|flag| flag == need)) {
            return Some(Runner::Host);
        }
        // qemu has all of these but AVX-512.
        (!self.needs.contains(&V4)).then_some(Runner::Qemu)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_runs_on_the_host_if_it_can_or_else_under_qemu_or_not_at_all() {
        let skylake_server = format!("flags : {V2} {V3} {V4} adx");
        let runner = |name| Machine::named(name).unwrap().runner_on("x86_64", &skylake_server);
        assert_eq!(["skylake", "x86-64-v4"].map(runner), [Some(Runner::Host); 2]);
        assert_eq!(["znver3", "neoverse-v2"].map(runner), [Some(Runner::Qemu); 2]);
        assert_eq!(["znver4", "icelake-server"].map(runner), [None; 2]);
    }
}
