//! The text of a plan in the normal form that functions have too, so that two dumps can be compared.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use vplan_ir::normal::{self, Class, Node, Operand, Style};

use super::Printer;
use crate::{Def, Place, Plan, RecipeId};

/// A plan as text, in which recipes stand next to their first use, commutative operands are sorted, and values are
/// named by a hash of what feeds them. So plans that differ only in such ways give the same text, and a small change
/// gives a small difference.
pub fn normal_form(plan: &Plan) -> String {
    let mut plan = plan.duplicate();
    plan.names = None;
    let blocks = plan.deep_order(None).into_iter().filter(|&block| plan.region(block).is_none()).collect_vec();
    let ids = blocks.iter().flat_map(|&block| plan.recipes(block)).collect_vec();
    let printer = Printer::new(&plan);
    let indices: FxHashMap<RecipeId, usize> = ids.iter().copied().zip(0..).collect();
    let node = |&id: &RecipeId| {
        let recipe = &plan[id];
        let operands = plan[id].operands();
        let class = if recipe.is_phi() {
            Class::Phi
        } else if recipe.is_terminator() {
            Class::Output
        } else {
            Class::of(recipe.effects())
        };
        let part =
            |&value| plan.recipe_of(value).and_then(|it| it.results().iter().position(|&result| result == value));
        let parts = operands.iter().filter_map(part).filter(|&part| part > 0).sorted().format(" ");
        let types = recipe.results().iter().map(|&result| plan.ty(result)).format(" ");
        let operand = |&value| match plan.def(value) {
            Def::Recipe(definer) => Operand::Node(indices[&definer]),
            // Their numbers follow the order of the recipes.
            Def::LiveIn(_) => Operand::Named(format!("in {}", plan.element(value))),
            _ => Operand::Constant(printer.value(value)),
        };
        let label = normal::hash(format!("{} {types} {parts}", printer.mnemonic(recipe)));
        let commutes = recipe.as_op().is_some_and(|(op, ..)| op.is_commutative());
        Node {
            label,
            class,
            operands: operands.iter().map(operand).collect(),
            commutes,
            name: None,
            is_attached: false,
        }
    };
    let nodes = ids.iter().map(node).collect_vec();
    let mut end = 0;
    let ranges = blocks.iter().map(|&block| {
        let start = end;
        end += plan.recipes(block).count();
        start..end
    });
    let form = normal::normalize(&nodes, &ranges.collect_vec(), Style { moves: true, sorts: true, folds: true });

    for (&block, order) in blocks.iter().zip(&form.order) {
        order.iter().for_each(|&index| plan.move_to(ids[index], Place::End(block)));
    }
    for (&id, _) in ids.iter().zip(&form.swaps).filter(|&(_, &swaps)| swaps) {
        let mut operands = plan[id].operands();
        operands.swap(0, 1);
        let mut operands = operands.into_iter();
        plan.edit(id, |recipe| recipe.map_operands(&mut |old| operands.next().unwrap_or(old)));
    }
    let names = ids.iter().zip(&form.names).flat_map(|(&id, name)| {
        (0..)
            .zip(plan[id].results())
            .map(move |(part, &result)| (result, if part == 0 { name.clone() } else { format!("{name}:{part}") }))
    });
    Printer::with_names(&plan, names.collect()).to_string()
}
