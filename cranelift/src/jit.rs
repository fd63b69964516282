//! Compiles a function for this machine and calls it. This needs the feature `jit`.

#![allow(unsafe_code, reason = "it calls compiled code, and maps memory for that")]

mod libcalls;

use std::mem::ManuallyDrop;
use std::sync::LazyLock;

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::{self as clif, AbiParam, InstBuilder, LibCall, MemFlagsData, types};
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::settings::{self, Configurable};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Module, default_libcall_names};
use itertools::Itertools;
use region::Protection;

use crate::Error;

/// This machine, with Cranelift optimizing for speed and not verifying.
pub fn host() -> Result<OwnedTargetIsa, Error> {
    static HOST: LazyLock<Result<OwnedTargetIsa, String>> = LazyLock::new(|| {
        let mut flags = settings::builder();
        for (name, value) in [("opt_level", "speed"), ("enable_verifier", "false")] {
            flags.set(name, value).map_err(|error| error.to_string())?;
        }
        cranelift_native::builder()?.finish(settings::Flags::new(flags)).map_err(|error| error.to_string())
    });
    HOST.clone().map_err(|cause| Error::Unsupported(format!("for this machine: {cause}")))
}

/// A function as machine code.
pub struct Compiled {
    module: ManuallyDrop<JITModule>,
    /// Takes the addresses of the arguments and of the results, each a `u64`, and calls the function.
    entry: usize,
    counts: (usize, usize),
    libcalls: Vec<LibCall>,
}

impl Compiled {
    /// Compiles a valid function that names no other function and no symbol, and whose parameters and results are scalars
    /// of at most 64 bits.
    pub fn new(function: &clif::Function) -> Result<Self, Error> {
        Self::with_isa(function, host()?)
    }

    /// The same with other flags, which may turn on only what this machine has.
    pub fn with_isa(function: &clif::Function, isa: OwnedTargetIsa) -> Result<Self, Error> {
        let host = host()?;
        if isa.triple().architecture != host.triple().architecture {
            return Err(Error::Unsupported(format!("code for {} to run on this machine", isa.name())));
        }
        for (asked, present) in isa.isa_flags().iter().zip(host.isa_flags()) {
            if asked.as_bool() == Some(true) && present.as_bool() == Some(false) {
                return Err(Error::Unsupported(format!("code with `{}` to run on this machine", asked.name)));
            }
        }
        let insts = function.layout.blocks().flat_map(|block| function.layout.block_insts(block));
        let needs_more = |opcode: &clif::Opcode| {
            (opcode.is_call() && *opcode != clif::Opcode::CallIndirect)
                || matches!(opcode, clif::Opcode::FuncAddr | clif::Opcode::SymbolValue | clif::Opcode::TlsValue)
        };
        if let Some(opcode) = insts.map(|inst| function.dfg.insts[inst].opcode()).find(needs_more) {
            return Err(Error::Unsupported(format!("`{opcode}` in a function that stands alone")));
        }
        let signature = &function.signature;
        if let Some(wide) = signature.params.iter().chain(&signature.returns).find(|it| it.value_type.bits() > 64) {
            return Err(Error::Unsupported(format!("a caller for a parameter or result of type {}", wide.value_type)));
        }
        let names = default_libcall_names();
        let definitions =
            LibCall::all_libcalls().iter().filter_map(|&call| Some((names(call), libcalls::definition(call)?)));
        let mut builder = JITBuilder::with_isa(isa, default_libcall_names());
        builder.symbols(definitions);
        let module = ManuallyDrop::new(JITModule::new(builder));
        let counts = (signature.params.len(), signature.returns.len());
        let mut this = Self { module, entry: 0, counts, libcalls: Vec::new() };
        let entry = define(&mut this.module, function, &mut this.libcalls);
        this.entry = entry.map_err(|error| Error::Unsupported(format!("it: {error}")))?.expose_provenance();
        Ok(this)
    }

    /// The library functions that its code calls, for instructions that the machine lacks.
    pub fn libcalls(&self) -> &[LibCall] {
        &self.libcalls
    }

    /// Calls it, and gives its results. Each argument and result is in the low bits of a `u64`.
    ///
    /// # Safety
    ///
    /// On these arguments, the function must touch only memory that the caller may touch in that way, and call only what the
    /// caller may call. A trap ends the process.
    ///
    /// # Panics
    ///
    /// If the number of arguments is wrong.
    pub unsafe fn call(&self, arguments: &[u64]) -> Vec<u64> {
        // SAFETY: the caller answers for the one call.
        unsafe { self.call_repeatedly(arguments, 1) }
    }

    /// Makes the same [call](Self::call) several times with nothing in between, as a timing needs. Gives the last results.
    ///
    /// # Safety
    ///
    /// As for each call.
    pub unsafe fn call_repeatedly(&self, arguments: &[u64], calls: u32) -> Vec<u64> {
        assert_eq!(arguments.len(), self.counts.0, "the function takes another number of arguments");
        let mut results = vec![0; self.counts.1];
        let from = arguments.as_ptr();
        let to = results.as_mut_ptr();
        // SAFETY: `define` gave the entry this signature and the machine's C convention. It reads each argument and
        // writes each result once, and the caller answers for the rest.
        unsafe {
            let entry = std::mem::transmute::<*const u8, extern "C" fn(*const u64, *mut u64)>(
                std::ptr::with_exposed_provenance(self.entry),
            );
            for _ in 0..calls {
                entry(from, to);
            }
        }
        results
    }
}

impl Drop for Compiled {
    fn drop(&mut self) {
        // SAFETY: the only pointer into the code is `entry`, and no call can be under way.
        unsafe { ManuallyDrop::take(&mut self.module).free_memory() }
    }
}

fn define(
    module: &mut JITModule,
    function: &clif::Function,
    called: &mut Vec<LibCall>,
) -> Result<*const u8, Box<dyn std::error::Error>> {
    let callee = module.declare_anonymous_function(&function.signature)?;
    let mut context = cranelift_codegen::Context::for_function(function.clone());
    module.define_function(callee, &mut context)?;
    called.extend(context.compiled_code().into_iter().flat_map(libcalls::called_by));
    // Linking would panic.
    if let Some(call) = called.iter().find(|&&call| libcalls::definition(call).is_none()) {
        return Err(format!("nothing defines the libcall {call}").into());
    }

    let mut context = module.make_context();
    context.func.signature.params = vec![AbiParam::new(types::I64); 2];
    let callee = module.declare_func_in_func(callee, &mut context.func);
    let block = context.func.dfg.make_block();
    let [inputs, outputs] = [(); 2].map(|()| context.func.dfg.append_block_param(block, types::I64));
    context.func.layout.append_block(block);
    let mut cursor = FuncCursor::new(&mut context.func).at_bottom(block);
    let flags = MemFlagsData::trusted();
    let parameters = (0..).zip(&function.signature.params);
    let arguments =
        parameters.map(|(index, it)| cursor.ins().load(it.value_type, flags, inputs, 8 * index)).collect_vec();
    let call = cursor.ins().call(callee, &arguments);
    for (index, result) in (0..).zip(cursor.func.dfg.inst_results(call).to_vec()) {
        cursor.ins().store(flags, result, outputs, 8 * index);
    }
    cursor.ins().return_(&[]);
    let entry = module.declare_anonymous_function(&context.func.signature)?;
    module.define_function(entry, &mut context)?;
    module.finalize_definitions()?;
    Ok(module.get_finalized_function(entry))
}

/// Bytes for compiled code to work on, in pages of their own between two that cannot be touched.
#[doc(hidden)]
pub struct Guarded {
    pages: region::Allocation,
    span: std::ops::Range<usize>,
}

impl Guarded {
    /// A copy of `bytes` at `address`. With none, it ends as near to the page after it as `align` allows.
    pub fn new(bytes: &[u8], address: Option<u64>, align: usize) -> region::Result<Self> {
        let page = region::page::size();
        let offset = address.map_or(bytes.len().wrapping_neg() % page / align * align, |at| at as usize % page);
        let inner = (offset + bytes.len()).next_multiple_of(page);
        let pages = match address.map(|address| (address as usize - offset - page) as *const u8) {
            // Mapping at an address replaces whatever is there.
            Some(start) if region::query_range(start, inner + 2 * page)?.next().is_some() => {
                return Err(region::Error::InvalidParameter("the address is in use"));
            }
            Some(start) => region::alloc_at(start, inner + 2 * page, Protection::NONE)?,
            None => region::alloc(inner + 2 * page, Protection::NONE)?,
        };
        if inner > 0 {
            // SAFETY: these pages lie inside the mapping that has just been made.
            unsafe { region::protect(pages.as_ptr::<u8>().add(page), inner, Protection::READ_WRITE)? };
        }
        let mut this = Self { pages, span: page + offset..page + offset + bytes.len() };
        this.bytes().copy_from_slice(bytes);
        Ok(this)
    }

    /// The address of the first byte.
    pub fn address(&self) -> u64 {
        self.pages.as_ptr::<u8>() as u64 + self.span.start as u64
    }

    /// The bytes as they are now.
    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the span lies in the pages that can be read and written, which this owns.
        unsafe { std::slice::from_raw_parts_mut(self.pages.as_mut_ptr::<u8>().add(self.span.start), self.span.len()) }
    }
}
