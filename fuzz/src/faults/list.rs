//! The faults: first those that cloning is known for, then those of analysis, legality, transforms, lowering and straight-line code.

use super::Fault;

const CLONES: (&str, &str) = ("plans", "clones_equal_their_sources");
const LOWERING: (&str, &str) = ("plans", "lowered_plans_do_what_the_plans_do");
const WIDTHS: (&str, &str) = ("joins", "clones_of_another_width_keep_the_results");
const LOOPS: (&str, &str) = ("loops", "seeded_loops_keep_their_results");
const TRANSFORMS: (&str, &str) = ("loops", "each_transform_keeps_the_result_and_each_plan_clones");
const DISTANCES: (&str, &str) = ("boundaries", "a_nest_keeps_its_result_at_each_distance_between_columns");
const PAGE_ENDS: (&str, &str) = ("boundaries", "reading_ahead::a_search_reads_no_page_that_an_earlier_exit_guards");
const NESTS: (&str, &str) = ("nests", "seeded_nests_keep_their_results");
const ALIGNED: (&str, &str) =
    ("boundaries", "reading_ahead::a_search_that_no_buffer_bounds_reads_only_aligned_vectors_that_it_needs");
const IN_PLACE: (&str, &str) = ("boundaries", "in_place::a_load_of_the_next_element_stays_ahead_of_the_store_to_it");
const OVERLAP: (&str, &str) = ("boundaries", "overlap::a_copy_keeps_its_result_at_each_distance_between_its_arrays");
const REPEAT: (&str, &str) =
    ("boundaries", "overlap::no_round_runs_twice_where_arrays_of_two_strides_meet_at_their_ends");
const PACKED: (&str, &str) = ("legalize", "selection::packed_accesses_touch_only_the_lanes_that_are_on");
const TRANSPOSE: (&str, &str) = ("boundaries", "guesses::a_transpose_stops_at_its_first_index_out_of_bounds");
const BLOCKS: (&str, &str) = ("blocks", "seeded_blocks_keep_their_results");
const COUNTERS: (&str, &str) = ("analyses", "claims_about_narrow_counters_hold");

const TAKE_RECIPE: &str = "recipe.clone_recipe(&mut fresh)";
const MAP_OPERANDS: &str = "plan.recipes[id].recipe.map_operands(&mut |old| copied.values[old])";
const MAP_PREDECESSORS: &str = "block.predecessors.iter().filter_map(|&old| copied.block(old)).collect()";

const fn in_cloner(name: &'static str, right: &'static str, wrong: &'static str) -> Fault {
    Fault { name, test: CLONES, file: "vplan/src/clone.rs", right, wrong }
}

pub(super) const FAULTS: &[Fault] = &[
    in_cloner(
        "clone-loses-recurrence-backedge",
        TAKE_RECIPE,
        "let mut r = RIGHT; if let Recipe::FirstOrderRecurrencePhi { start, next, .. } = &mut r { *next = *start } r",
    ),
    in_cloner(
        "clone-loses-lane-mask-backedge",
        TAKE_RECIPE,
        "let mut r = RIGHT; if let Recipe::ActiveLaneMaskPhi { next, result, .. } = &mut r { *next = *result } r",
    ),
    in_cloner(
        "clone-loses-widened-phi-backedge",
        TAKE_RECIPE,
        "let mut r = RIGHT;
         if let (Recipe::WidenPhi { incoming: i, .. }, Some(_)) = (&mut r, plan.loop_headed_by(copied.blocks[*block])) { i[1] = i[0] } r",
    ),
    in_cloner(
        "clone-loses-gep-flags",
        TAKE_RECIPE,
        "let mut r = RIGHT; if let Recipe::WidenGep { flags, .. } = &mut r { *flags &= !*flags } r",
    ),
    in_cloner(
        "clone-loses-replicate-flags",
        TAKE_RECIPE,
        "let mut r = RIGHT; if let Recipe::Replicate { flags, .. } = &mut r { *flags &= !*flags } r",
    ),
    in_cloner(
        "clone-maps-only-first-result",
        "copied.values.insert(old, new)",
        "copied.values.insert(old, if old == recipe.results()[0] { new } else { copied.values[recipe.results()[0]] })",
    ),
    in_cloner("clone-swaps-predecessors", MAP_PREDECESSORS, "block.predecessors.reverse(); RIGHT"),
    in_cloner(
        "clone-keeps-old-operand",
        MAP_OPERANDS,
        "let old = plan[id].mask(); RIGHT;
         if let Recipe::WidenStore { mask, .. } = &mut plan.recipes[id].recipe { *mask = old }",
    ),
    in_cloner(
        "clone-keeps-old-incoming-block",
        MAP_PREDECESSORS,
        "if block.predecessors.len() > 1 { block.predecessors.clone() } else { RIGHT }",
    ),
    in_cloner("clone-loses-ufs", "self.ufs.clone()", "vec![1]"),
    in_cloner("clone-loses-side-exits", "inner_parent.is_some()", "false"),
    Fault { name: "width-keeps-old-step", test: WIDTHS, file: "vplan/src/width.rs", right: "operand == step", wrong: "RIGHT && operand == symbol" },
    Fault { name: "width-is-never-refused", test: WIDTHS, file: "vplan/src/width.rs", right: "self.check_width(old, width)?", wrong: "{}" },
    Fault { name: "whole-stage-in-masked-place", test: WIDTHS, file: "vectorize/src/loops/skeleton/fit.rs", right: "!covers", wrong: "false" },
    Fault { name: "divisor-of-floats-may-be-zero", test: LOOPS, file: "vplan/src/transform/divide.rs", right: "builder.plan.int(Scalar::I32, 1)", wrong: "builder.plan.int(Scalar::I32, (self.bits == 32 && !self.signed).into())" },
    Fault { name: "dead-edges-stay", test: LOOPS, file: "ir/src/analysis/loop_form.rs", right: "empty_dead_blocks(function, cfg)", wrong: "false" },
    Fault {
        name: "exit-count-trusts-flags-beside-other-exits",
        test: COUNTERS,
        file: "ir/src/analysis/trip_count.rs",
        right: "self.is_only_way_out(block)",
        wrong: "true",
    },
    Fault {
        name: "wrap-checks-dropped",
        test: LOOPS,
        file: "vectorize/src/loops/scalar/assumptions.rs",
        right: "no_wrap.conditions(last)",
        wrong: "no_wrap.conditions(&last.times(0))",
    },
    Fault {
        name: "dependence-distance-off-by-one",
        test: DISTANCES,
        file: "vectorize/src/loops/dependence/found.rs",
        right: "lanes as u32",
        wrong: "RIGHT + 1",
    },
    Fault {
        name: "overlap-window-off-by-one",
        test: OVERLAP,
        file: "vectorize/src/loops/scalar/window.rs",
        right: "lanes.plus(-1)",
        wrong: "RIGHT.plus(-1)",
    },
    Fault {
        name: "overlap-range-too-short",
        test: OVERLAP,
        file: "vectorize/src/loops/scalar/travel.rs",
        right: "self.step * self.last",
        wrong: "self.step * &self.last.plus(-1)",
    },
    Fault {
        name: "repeat-checked-at-first-iteration",
        test: REPEAT,
        file: "vectorize/src/loops/dependence/repeat.rs",
        right: "first.apart_from(&second, &scalar.last)",
        wrong: "first.apart_from(&second, &vplan_ir::analysis::Expr::int(64, 0))",
    },
    Fault {
        name: "store-overtakes-load-of-another-type",
        test: IN_PLACE,
        file: "vectorize/src/loops/dependence/classify.rs",
        right: "aliasing.may_overwrite(&pair[0].footprint, &pair[1].footprint)",
        wrong: "false",
    },
    Fault {
        name: "backward-search-aligns-its-first-lane",
        test: ALIGNED,
        file: "vectorize/src/loops/scalar/span.rs",
        right: "here.plus(size)",
        wrong: "here",
    },
    Fault {
        name: "guarded-load-speculated",
        test: LOOPS,
        file: "vplan/src/transform/predicate.rs",
        right: "!memory.is_readable",
        wrong: "false",
    },
    Fault {
        name: "tail-mask-dropped-from-stores",
        test: TRANSFORMS,
        file: "vplan/src/transform/mask_tail.rs",
        right: "restrict(plan, id, on)",
        wrong: "if !plan[id].writes() { RIGHT }",
    },
    Fault {
        name: "repeated-lanes-counted-twice",
        test: LOOPS,
        file: "vplan/src/transform/mask_tail.rs",
        right: "!op.is_idempotent()",
        wrong: "false",
    },
    Fault {
        name: "nsw-kept-on-reduction",
        test: LOOPS,
        file: "vplan/src/accumulator.rs",
        right: "Recipe::widened(op.op(), Flags::empty(), &[phi, term], next)",
        wrong: "let flags = if op == ReduceOp::Add { Flags::NSW } else { Flags::empty() };
                Recipe::widened(op.op(), flags, &[phi, term], next)",
    },
    Fault {
        name: "wrong-resume-value",
        test: LOOPS,
        file: "vectorize/src/loops/skeleton/join.rs",
        right: "Arrival { block, index: end, end: here.end, state }",
        wrong: "Arrival { state: here.state.clone(), ..RIGHT }",
    },
    Fault {
        name: "last-value-off-by-one",
        test: LOOPS,
        file: "vectorize/src/loops/skeleton/join.rs",
        right: "Arrival { index: last, ..done }",
        wrong: "done",
    },
    Fault {
        name: "span-one-past-its-page",
        test: PAGE_ENDS,
        file: "vectorize/src/loops/scalar/pages.rs",
        right: "scalar.first().plus(own_iterations as i64 - 1)",
        wrong: "scalar.first()",
    },
    Fault {
        name: "exit-mask-not-frozen",
        test: LOOPS,
        file: "vplan/src/transform/hoist_exits.rs",
        right: "builder.op(Op::Freeze, &[mask])",
        wrong: "mask",
    },
    Fault {
        name: "backward-dependence-ignored",
        test: LOOPS,
        file: "vectorize/src/loops/dependence/graph.rs",
        right: "goes_back(pair, found).then_some((second, first))",
        wrong: "None",
    },
    Fault {
        name: "store-mask-dropped",
        test: LOWERING,
        file: "lowering/src/memory.rs",
        right: "self.write(address, vector, mask, access_of(memory))",
        wrong: "let mask = mask.filter(|_| pattern == Pattern::Scattered); RIGHT",
    },
    Fault {
        name: "mask-not-reversed",
        test: LOOPS,
        file: "lowering/src/memory.rs",
        right: "self.oriented(lanes, is_reverse)",
        wrong: "lanes",
    },
    Fault {
        name: "lane-mask-off-by-one",
        test: LOWERING,
        file: "lowering/src/across.rs",
        right: "IntPredicate::Sgt",
        wrong: "IntPredicate::Sge",
    },
    Fault {
        name: "splice-takes-first-part",
        test: LOWERING,
        file: "lowering/src/across.rs",
        right: "this.part(first, width.uf - 1, width)",
        wrong: "this.part(first, 0, width)",
    },
    Fault {
        name: "start-in-every-accumulator",
        test: LOWERING,
        file: "lowering/src/phis.rs",
        right: "op.is_idempotent()",
        wrong: "true",
    },
    Fault {
        name: "gap-read-past-the-end",
        test: LOOPS,
        file: "lowering/src/interleave.rs",
        right: "group.trailing_gap() > 0",
        wrong: "false",
    },
    Fault { name: "mirrors-in-lane-order", test: ("boundaries", "a_backward_search_finds_each_lane_of_each_vector"), file: "lowering/src/masks.rs", right: "mirrors.reverse()", wrong: "mirrors.truncate(64)" },
    Fault { name: "scan-restarts-each-round", test: LOOPS, file: "lowering/src/phis.rs", right: "self.scan_totals[scan]", wrong: "{ _ = scan; splat }" },
    Fault { name: "fill-carries-its-lanes", test: ("boundaries", "a_fill_carries_each_lane_across_pieces_parts_and_rounds"), file: "lowering/src/scan.rs", right: "[false, true]", wrong: "[false, false]" },
    Fault { name: "first-exit-is-not-guarded", test: ("boundaries", "guesses::guards_keep_the_entry_from_cells_and_data_behind_the_first_exits"), file: "vectorize/src/loops/fast_path/first_exits.rs", right: "body.guard(condition, stays_if)", wrong: "_ = (condition, stays_if)" },
    Fault { name: "load-runs-before-a-fast-path", test: ("boundaries", "guesses::nothing_behind_an_exit_is_loaded_before_a_fast_path"), file: "vectorize/src/loops/scalar/accesses.rs", right: "*is_certain && scalar.precedes_exits(*value)", wrong: "*is_certain || scalar.precedes_exits(*value)" },
    Fault { name: "last-piece-stored-from-the-start", test: PACKED, file: "legalize/src/select/packed.rs", right: "picks = lanes - length..lanes", wrong: "picks = 0..length" },
    Fault { name: "piece-loaded-from-the-first-lane", test: LOOPS, file: "legalize/src/split/instructions.rs", right: "lanes.start > 0", wrong: "lanes.start > 16" },
    Fault { name: "poison-crosses-a-fence", test: LOOPS, file: "legalize/src/guards/fence.rs", right: "ir.op(Op::Freeze, &[vector])", wrong: "{ _ = Op::Freeze; vector }" },
    Fault { name: "count-loses-its-sign", test: ("boundaries", "narrow_terms::a_count_keeps_its_sign_and_its_amount"), file: "vplan/src/transform/sum_groups/count.rs", right: "builder.count(self.amount)", wrong: "builder.count(self.amount.abs())" },
    Fault { name: "pair-of-bytes-overflows", test: ("boundaries", "narrow_terms::a_checksum_takes_pairs_of_bytes_only_while_they_fit"), file: "vplan/src/transform/solve_linear/groups.rs", right: "is_exact.then_some(Self { sum, weights, side })", wrong: "(is_exact || true).then_some(Self { sum, weights, side })" },
    Fault { name: "group-weighed-backwards", test: ("boundaries", "narrow_terms::a_hash_of_extreme_terms_is_exact_for_each_factor"), file: "vplan/src/transform/solve_linear/groups.rs", right: "weights.collect::<Option<_>>()?", wrong: "weights.rev().collect::<Option<_>>()?" },
    Fault { name: "span-crosses-its-split-point", test: LOOPS, file: "vectorize/src/loops/reshape/split_point.rs", right: "distance_to(&self.bound)", wrong: "RIGHT.plus(1)" },
    Fault { name: "fork-stores-both-ways", test: LOOPS, file: "vectorize/src/loops/import/accesses.rs", right: "is_load && way.memory.is_readable", wrong: "!is_load || way.memory.is_readable" },
    Fault { name: "lane-joins-triangle-late", test: LOOPS, file: "vplan/src/transform/stagger.rs", right: "builder.count(are_before.into())", wrong: "builder.count(0)" },
    Fault { name: "nest-interchange-crosses-a-dependence", test: NESTS, file: "nests/src/steps/interchange.rs", right: "dependence::find(&accesses, &accesses, &crossing, given, self.terms)", wrong: "RIGHT.filter(|_| false)" },
    Fault { name: "nest-distribution-breaks-a-cycle", test: NESTS, file: "nests/src/steps/distribute.rs", right: "dependence::find(late_others, early_others, &backward, given, self.terms)", wrong: "RIGHT.filter(|_| false)" },
    Fault { name: "nest-fusion-overtakes-a-write", test: NESTS, file: "nests/src/steps/fuse.rs", right: "dependence::find(&early_accesses, &late_accesses, &overtaking, given, self.terms)", wrong: "RIGHT.filter(|_| false)" },
    Fault { name: "nest-tiles-overlap", test: NESTS, file: "nests/src/steps/tile.rs", right: "start.plus(length - 1)", wrong: "start.plus(length)" },
    Fault { name: "nest-split-parts-overlap", test: NESTS, file: "nests/src/steps/split.rs", right: "strip.start.plus(offset)", wrong: "strip.start.plus(1 - offset.signum())" },
    Fault { name: "nest-jam-passes-its-end", test: NESTS, file: "nests/src/steps/jam.rs", right: "bound.coefficient(counter).min(0) * (factor - 1)", wrong: "bound.coefficient(counter).min(0) * (factor - 2)" },
    Fault { name: "nest-skew-leaves-its-bounds", test: NESTS, file: "nests/src/tree.rs", right: "bound.substituted(self.counter, &old)", wrong: "if amount.counters().any(|it| it.role == crate::affine::Role::Copy) { bound.clone() } else { RIGHT }" },
    Fault { name: "nest-copy-misses-a-write", test: NESTS, file: "nests/src/steps/copy.rs", right: "dependence::find(&reads, &all, &Order::default(), given, self.terms)", wrong: "RIGHT.filter(|_| false)" },
    Fault { name: "nest-register-hides-a-cell", test: NESTS, file: "nests/src/steps/registers.rs", right: "held.meets(other, &Order::default(), given, terms)", wrong: "RIGHT && false" },
    Fault { name: "nest-lanes-depend-on-each-other", test: NESTS, file: "nests/src/steps/lanes.rs", right: "carried.map_or(Ok(()), |found| Err(Refusal::Dependence(found)))", wrong: "RIGHT.or(Ok(()))" },
    Fault { name: "nest-home-is-shared", test: NESTS, file: "nests/src/restore/homes.rs", right: "dependence::find(&[Access::beside(home, true)], &accesses, &Order::default(), &known, terms)", wrong: "RIGHT.filter(|_| false)" },
    Fault { name: "nest-rows-overlap", test: NESTS, file: "nests/src/emit/checks.rs", right: "region.is_written && position > 0", wrong: "RIGHT && false" },
    Fault { name: "nest-row-comes-twice", test: NESTS, file: "nests/src/checks.rs", right: "self.regions[it].is_written", wrong: "RIGHT && false" },
    Fault { name: "nest-early-load-is-overwritten", test: NESTS, file: "nests/src/import/arrays.rs", right: "Key { start: start(it)?, origin: origin(it), element, is_early }", wrong: "Key { is_early: false, ..RIGHT }" },
    Fault { name: "bound-of-a-nest-may-be-reached", test: TRANSPOSE, file: "vectorize/src/loops/scalar/bounds_checks.rs", right: "(Ule, &highest, predicate)", wrong: "(Ule, &highest, Ule)" },
    Fault { name: "turns-share-a-column", test: TRANSPOSE, file: "vplan/src/transform/unroll_rows.rs", right: "Expr::atom(64, counter.clone()).plus(turn.into())", wrong: "Expr::atom(64, counter.clone()).plus(-i64::from(turn))" },
    Fault { name: "cell-is-never-checked", test: ("boundaries", "guesses::a_member_that_the_loop_overwrites_is_loaded_again"), file: "vectorize/src/loops/fast_path/cells.rs", right: "body.premises.cells.push(cell)", wrong: "_ = cell" },
    Fault { name: "fast-path-starts-over", test: ("boundaries", "guesses::a_cold_path_runs_in_any_iterations"), file: "vectorize/src/loops/skeleton/waiting.rs", right: "ir.add_incoming(phi, due, next)", wrong: "ir.add_incoming(phi, due, if true { start } else { next })" },
    Fault { name: "wait-outlasts-the-count", test: ("boundaries", "guesses::a_cold_path_runs_in_any_iterations"), file: "vectorize/src/exit_counter.rs", right: "self.lags.into()", wrong: "1 + i64::from(self.lags)" },
    Fault { name: "first-period-speaks-for-all", test: ("boundaries", "guesses::a_value_that_changes_with_a_key_need_not_come_round_with_it"), file: "vectorize/src/loops/fast_path/periods.rs", right: "header_phis.contains(value)", wrong: "RIGHT && false" },
    Fault { name: "shared-elements-out-of-phase", test: LOOPS, file: "vectorize/src/loops/scalar/shared.rs", right: "needed.push(Assumption::InPhase(phase))", wrong: "_ = Assumption::InPhase(phase)" },
    Fault { name: "table-lacks-its-last-entry", test: LOOPS, file: "vectorize/src/loops/scalar/tables.rs", right: "if is_bounded { in_object.min(most + 1) } else { most + 1 }", wrong: "if is_bounded { in_object.min(most + 1) } else { most }" },
    Fault { name: "vscale-passes-a-dependence", test: LOOPS, file: "vectorize/src/loops/search/sequences.rs", right: "Some(most_lanes / lanes)", wrong: "Some(most_lanes / lanes * 16)" },
    Fault { name: "short-round-hands-on-its-last-lane", test: LOOPS, file: "vplan/src/transform/vary_length.rs", right: "builder.op(BinaryOp::Sub, &[length, one])", wrong: "builder.op(BinaryOp::Sub, &[one, one])" },
    Fault { name: "second-vector-sees-the-same-end", test: LOWERING, file: "lowering/src/scalable/across.rs", right: "part == 0", wrong: "part <= 1" },
    Fault { name: "last-records-are-not-moved-back", test: ("boundaries", "records::scalable_vectors_read_no_gap_outside_the_array"), file: "lowering/src/scalable/memory.rs", right: "part == highest", wrong: "false" },
    Fault { name: "length-of-records-counts-one-field", test: LOWERING, file: "legalize/src/scalable/lengths.rs", right: "ir.int(Scalar::I32, factor as i64)", wrong: "ir.int(Scalar::I32, 1)" },
    Fault { name: "load-sinks-below-a-store", test: BLOCKS, file: "vectorize/src/straight/schedule.rs", right: "memory.may_overlap(editor, earlier, later)", wrong: "RIGHT && first.contains(Effects::WRITES)" },
    Fault { name: "check-covers-half-its-gap", test: BLOCKS, file: "vectorize/src/straight/checks.rs", right: "self.high - self.low - 1", wrong: "(RIGHT) / 2" },
    Fault { name: "unrolled-loop-takes-the-last-iteration", test: BLOCKS, file: "vectorize/src/exit_counter.rs", right: "IntPredicate::Ugt", wrong: "IntPredicate::Uge" },
    Fault { name: "term-keeps-its-sign-when-subtracted", test: BLOCKS, file: "vectorize/src/straight/tree/chains.rs", right: "is_subtracted != (own == BinaryOp::Sub.into())", wrong: "own == BinaryOp::Sub.into()" },
    Fault { name: "field-comes-from-the-first-integer", test: BLOCKS, file: "vectorize/src/straight/tree/fields.rs", right: "first_lane(field.whole) + field.index", wrong: "first_lane(field.whole).min(0) + field.index" },
];
