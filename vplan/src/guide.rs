//! A guide to [`Plan`](crate::Plan): build one, traverse it, clone it, change its width, cost it and lower it.
//!
//! A plan describes the vector code for one loop. Each *round* of its loop does several iterations: one for each of the VF lanes of
//! each of UF vectors. A value is *varying*, with a lane for each of those iterations, or *uniform*, one scalar for all.
//!
//! # Build
//!
//! The vectorizer makes plans of a function's loops, and `vplan_vectorize::LoopPlans` hands them out. This one is made by hand,
//! with a [`Builder`](crate::Builder). It has one lane for now. The other sections go on from it.
//!
//! ```
#![doc = include_str!("guide/build.rs")]
//! # fn main() -> Result<(), vplan::VerifyError> {
//! let (plan, _) = build();
//! plan.verify()?;
//! println!("{plan}");
//! # Ok(())
//! # }
//! ```
//!
//! [`verify`](crate::Plan::verify) checks the graph, the types, and that each value is defined before it is used. Call it after any
//! change of your own.
//!
//! # Traverse
//!
//! Blocks, recipes and values are named by ids, and `plan[id]` is a recipe. A [shallow order](crate::Plan::shallow_order) takes a
//! region as one block, and a [deep one](crate::Plan::deep_order) goes into it. Each value knows its definer and its users.
//!
//! ```
//! # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/src/guide/build.rs"));
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! use vplan::recipes::RecipeKind::*;
//!
//! let (plan, _) = build();
//! let names = |blocks: Vec<vplan::BlockId>| blocks.iter().map(|&block| plan.block_name(block)).collect::<Vec<_>>();
//! assert_eq!(names(plan.shallow_order(None)), ["preheader", "loop", "middle"]);
//! assert_eq!(names(plan.deep_order(None)), ["preheader", "loop", "body", "middle"]);
//!
//! // From the store back to what it stores, and from its address on to all that use it.
//! let body = plan.recipes_in(plan.main_loop());
//! let store = body.into_iter().find(|&id| plan[id].kind() == WidenStore).ok_or("no store")?;
//! let Recipe::WidenStore { address, value, .. } = plan[store] else { unreachable!() };
//! let (op, _, factors) = plan.op_of(value).ok_or("no operation")?;
//! assert_eq!(op, BinaryOp::Mul.into());
//! assert_eq!(plan.constant_bits(factors[1]), Some(3));
//! let users: Vec<_> = plan.users(address).iter().map(|&id| plan[id].kind()).collect();
//! assert_eq!(users, [WidenLoad, WidenStore]);
//! # Ok(())
//! # }
//! ```
//!
//! # Clone
//!
//! A clone has ids of its own, and a plan panics when it is given an id of another. [`Copied`](crate::Copied) maps the old ids to the
//! new ones. Here a clone gets `x + x + x` in the place of `x * 3`, and its source stays as it is.
//!
//! ```
//! # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/src/guide/build.rs"));
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! use vplan::isomorphism::compare_plans;
//!
//! let (plan, _) = build();
//! let is_product = |&id: &vplan::RecipeId| plan[id].as_op().is_some_and(|(op, ..)| op == BinaryOp::Mul.into());
//! let product = plan.recipes_in(None).into_iter().find(is_product).ok_or("no product")?;
//!
//! let (mut clone, copied) = plan.duplicate_with_ids();
//! assert!(compare_plans(&plan, &clone).is_ok());
//!
//! let product = copied.recipe(product).ok_or("it was not copied")?;
//! let x = clone[product].operands()[0];
//! let mut at = clone.before(product);
//! let twice = at.op(BinaryOp::Add, &[x, x]);
//! let thrice = at.op(BinaryOp::Add, &[twice, x]);
//! clone.replace_uses(clone[product].results()[0], thrice);
//! clone.remove(product);
//! clone.verify()?;
//! assert!(compare_plans(&plan, &clone).is_err());
//! # Ok(())
//! # }
//! ```
//!
//! # Change the width, and cost it
//!
//! A recipe means the same for any number of lanes. So [`try_set_width`](crate::Plan::try_set_width) changes only the types, the step
//! and the limits on rounds. It refuses what the plan is known not to allow, such as more lanes than the dependences of an analyzed
//! loop leave room for. For a plan that is made by hand, that is up to its maker.
//!
//! [`cost::of_stage`](crate::cost::of_stage) gives the cycles of a round on a target. To choose a width, give each to a clone, and
//! compare the cycles for one iteration.
//!
//! ```
//! # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/src/guide/build.rs"));
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! use vplan::{Stage, WidthError, cost};
//! use vplan_ir::target::Target;
//!
//! let (mut plan, _) = build();
//! assert_eq!(plan.try_set_width(Width { vf: 0, uf: 1 }), Err(WidthError::Lanes));
//!
//! let target = Target::named("x86-64-v3")?;
//! let mut cycles: Vec<f64> = Vec::new();
//! for width in [Width { vf: 2, uf: 1 }, Width { vf: 4, uf: 1 }, Width { vf: 8, uf: 2 }] {
//!     let mut clone = plan.duplicate();
//!     clone.try_set_width(width)?;
//!     let stage = Stage::of(&clone).ok_or("it is no single loop")?;
//!     cycles.push(cost::of_stage(&clone, stage, &target).round.as_f64() / f64::from(width.lanes()));
//! }
//! assert!(cycles[0] > cycles[1] && cycles[1] > cycles[2]);
//! # Ok(())
//! # }
//! ```
//!
//! # Lower
//!
//! The crate `vplan-lowering` adds a plan to its function as new blocks, with one instruction for each vector. The caller leads there.
//!
//! This plan runs whole rounds only, so `n` must be a positive multiple of its lanes. `vplan_vectorize::LoopPlans::join` puts the
//! tests in front of a plan that make sure of such things, and sends the other iterations to the scalar loop.
//!
//! ```
//! # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/src/guide/build.rs"));
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! use vplan_ir::interpret::{self, Interpreter};
//! use vplan_ir::target::Target;
//!
//! let (mut plan, mut function) = build();
//! plan.try_set_width(Width { vf: 4, uf: 2 })?;
//! let lowered = vplan_lowering::lower(&plan, &mut function, &Target::named("aarch64")?);
//! let entry = function.entry().ok_or("no entry")?;
//! vplan_ir::Builder::new(&mut function, entry).jump(lowered.blocks[0]);
//! vplan_ir::verify(&function)?;
//! assert_eq!(function.to_string().matches("<4 x i32> = mul").count(), 2);
//!
//! let mut memory = interpret::Memory::default();
//! let array = memory.allocate(16 * 4, 4);
//! memory.initialize(array, &(0..16).flat_map(u32::to_le_bytes).collect::<Vec<u8>>())?;
//! Interpreter::new(&function).run(&mut memory, &[Some(array), Some(16)])?;
//! assert_eq!(memory.load(array + 15 * 4, Scalar::I32, 4)?, Some(45));
//! # Ok(())
//! # }
//! ```
