//! Branches and switches inside a loop, which part and meet again.

use vplan_ir::{BinaryOp, Block, Value};

use super::maker::Maker;

/// Fills one arm, and gives the value that the arm hands on, if the arms have one.
type Arm<'f, 'a> = &'f mut dyn FnMut(&mut Maker<'a>) -> Option<Value>;

/// A branch or a switch whose arms are still empty.
struct Fork {
    /// Each arm, and whether it falls into the next instead of going to the join.
    arms: Vec<(Block, bool)>,
    /// One block for each edge that goes straight to the join.
    skips: Vec<Block>,
    join: Block,
}

impl<'a> Maker<'a> {
    /// `condition ? arm() : otherwise`, with a branch.
    pub fn if_then(&mut self, condition: Value, otherwise: Value, mut arm: impl FnMut(&mut Self) -> Value) -> Value {
        let fork = self.triangle(condition, false);
        self.fill(fork, Some(otherwise), &mut |this| Some(arm(this))).unwrap_or(otherwise)
    }

    /// The value of one of some arms, or `otherwise` if none runs.
    pub fn fork_value(&mut self, otherwise: Value, arm: &mut dyn FnMut(&mut Self) -> Value) -> Value {
        let fork = self.any_fork(false);
        self.fill(fork, Some(otherwise), &mut |this| Some(arm(this))).unwrap_or(otherwise)
    }

    /// Some arms that are there for their effects.
    pub fn fork(&mut self, arm: &mut dyn FnMut(&mut Self)) {
        let fork = self.any_fork(true);
        self.fill(fork, None, &mut |this| {
            arm(this);
            None
        });
    }

    fn any_fork(&mut self, may_fall_through: bool) -> Fork {
        let shape = self.choices.below(10);
        if shape >= 8 {
            return self.switch(may_fall_through);
        }
        let condition = self.condition();
        match shape {
            0..4 => {
                let is_inverted = self.choices.chance(40);
                self.triangle(condition, is_inverted)
            }
            4..7 => {
                let arms = [self.new_block("then"), self.new_block("else")];
                self.build().branch(condition, arms[0], arms[1]);
                Fork { arms: arms.map(|arm| (arm, false)).into(), skips: Vec::new(), join: self.new_block("join") }
            }
            _ => self.short_circuit(condition),
        }
    }

    fn triangle(&mut self, condition: Value, is_inverted: bool) -> Fork {
        let arm = self.new_block("then");
        let join = self.new_block("join");
        let (if_true, if_false) = if is_inverted { (join, arm) } else { (arm, join) };
        self.build().branch(condition, if_true, if_false);
        Fork { arms: vec![(arm, false)], skips: vec![self.block], join }
    }

    /// `first && second` or `first || second`, where the second is computed only if it is needed.
    fn short_circuit(&mut self, first: Value) -> Fork {
        let [rest, arm, join] = ["second", "then", "join"].map(|name| self.new_block(name));
        let is_or = self.choices.chance(50);
        let mut skips: Vec<Block> = if is_or { Vec::new() } else { vec![self.block] };
        let (if_true, if_false) = if is_or { (arm, rest) } else { (rest, join) };
        self.build().branch(first, if_true, if_false);
        self.enter(rest);
        let known = self.pool.len();
        let second = self.condition();
        self.pool.truncate(known);
        self.build().branch(second, arm, join);
        skips.push(self.block);
        Fork { arms: vec![(arm, false)], skips, join }
    }

    /// Cases may share an arm with each other or with the default, or have none.
    fn switch(&mut self, may_fall_through: bool) -> Fork {
        let ty = self.int_type();
        let value = self.value(ty);
        let value = if self.choices.chance(25) { value } else { self.op_number(BinaryOp::And, value, 7) };
        let arms: Vec<Block> = (0..self.choices.between(1, 3)).map(|_| self.new_block("case")).collect();
        let join = self.new_block("join");
        let anywhere = [&[join], &arms[..]].concat();
        let mut targets = arms.clone();
        targets.extend((0..self.choices.between(1, 3)).map(|_| self.choices.pick(&anywhere)));
        let cases: Vec<(i64, Block)> = [1, 0, 4, 2, 7].into_iter().zip(targets.iter().copied()).collect();
        let last = targets.len() - 1;
        self.build().switch(value, targets[last], &cases[..last]);
        let skips = targets.iter().filter(|&&target| target == join).map(|_| self.block).collect();
        let arms = arms.into_iter().map(|arm| (arm, may_fall_through && self.choices.chance(20))).collect();
        Fork { arms, skips, join }
    }

    fn fill(&mut self, fork: Fork, otherwise: Option<Value>, arm: Arm<'_, 'a>) -> Option<Value> {
        let mut incoming: Vec<(Block, Value)> =
            fork.skips.iter().filter_map(|&from| Some((from, otherwise?))).collect();
        let known = self.pool.len();
        self.depth += 1;
        for (position, &(block, falls_through)) in fork.arms.iter().enumerate() {
            self.enter(block);
            let value = arm(self);
            incoming.extend(value.map(|value| (self.block, value)));
            let next = fork.arms.get(position + 1).filter(|_| falls_through);
            self.build().jump(next.map_or(fork.join, |next| next.0));
            self.pool.truncate(known);
        }
        self.depth -= 1;
        self.enter(fork.join);
        otherwise.map(|otherwise| self.ty(otherwise)).map(|ty| self.build().phi(ty, &incoming))
    }
}
