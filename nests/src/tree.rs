//! A nest as a tree of loops and statements. Running the tree in order is its meaning, so a schedule is just another tree.

use itertools::Itertools;
use vplan_ir::Location;

use crate::affine::{Affine, Counter};
use crate::term::{ArrayId, Cell, Shape, Term, Terms};

#[derive(Clone, Debug, Default)]
pub struct Body {
    /// The arrays whose contents last for one run of it.
    pub locals: Vec<ArrayId>,
    pub nodes: Vec<Node>,
}

#[derive(Clone, Debug)]
pub enum Node {
    Loop(Loop),
    Statement(Statement),
}

/// It runs its body for the values of its counter that satisfy its bounds, from the least on.
#[derive(Clone, Debug)]
pub struct Loop {
    pub counter: Counter,
    /// Constraints. One that does not mention the counter guards the whole loop.
    pub bounds: Vec<Affine>,
    pub pace: Pace,
    /// A short range that the counter is known to stay in.
    pub strip: Option<Strip>,
    /// If it is the loop that gives the lanes.
    pub lanes: Option<Lanes>,
    pub registers: Registers,
    pub body: Body,
}

/// Which of the values within its bounds a loop takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    Each,
    /// The least, and every so many from there.
    Every(i64),
    /// Those that are left at the end, after as many whole groups of this size as fit.
    Leftover(i64),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Strip {
    pub start: Affine,
    pub length: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lanes {
    pub vf: u32,
    pub uf: u32,
    /// Whether the rest of the schedule is made for just this width. Otherwise the loop vectorizer may know a better one.
    pub is_exact: bool,
}

/// The cells of memory that a loop holds in registers.
#[derive(Clone, Debug, Default)]
pub struct Registers {
    /// Each is loaded before the loop and, if it is written, stored after it.
    pub kept: Vec<Term>,
    /// A cell that each iteration reads, with the cell that it is in the next iteration. That one is at hand by then.
    pub carried: Vec<[Term; 2]>,
}

/// Tells the statements of the source apart. The copies of one share it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StatementId(pub u32);

impl StatementId {
    /// That of any statement which a step adds.
    pub const ADDED: Self = Self(u32::MAX);
}

/// `if guards && conditions { target = value }`
#[derive(Clone, Debug)]
pub struct Statement {
    pub id: StatementId,
    /// Constraints.
    pub guards: Vec<Affine>,
    /// Each is computed only if those before it hold.
    pub conditions: Vec<Term>,
    /// A [`Shape::Read`] of the cell that is written.
    pub target: Term,
    pub value: Term,
    pub location: Option<Location>,
}

impl Statement {
    pub fn is_unconditional(&self) -> bool {
        self.guards.is_empty() && self.conditions.is_empty()
    }

    /// The terms that it computes.
    pub fn inputs(&self) -> impl Iterator<Item = Term> {
        self.conditions.iter().copied().chain([self.value])
    }

    /// The cells that it may read. One may come more than once.
    pub fn reads<'a>(&'a self, terms: &'a Terms) -> impl Iterator<Item = Term> {
        self.inputs().flat_map(|input| &terms[input].reads).copied()
    }

    /// The same, and then its target.
    pub fn cells<'a>(&'a self, terms: &'a Terms) -> impl Iterator<Item = Term> {
        self.reads(terms).chain([self.target])
    }

    pub fn map_inputs(&mut self, mut map: impl FnMut(Term) -> Term) {
        self.conditions.iter_mut().chain([&mut self.value]).for_each(|input| *input = map(*input));
    }
}

impl Node {
    pub fn as_loop(&self) -> Option<&Loop> {
        if let Self::Loop(the_loop) = self { Some(the_loop) } else { None }
    }

    pub fn as_statement(&self) -> Option<&Statement> {
        if let Self::Statement(statement) = self { Some(statement) } else { None }
    }

    /// It, or those in it at any depth.
    pub fn statements(&self) -> Vec<&Statement> {
        match self {
            Self::Loop(the_loop) => the_loop.body.statements(),
            Self::Statement(statement) => vec![statement],
        }
    }

    pub fn edit_statements(&mut self, edit: &mut dyn FnMut(&mut Statement)) {
        match self {
            Self::Loop(the_loop) => the_loop.body.edit_statements(edit),
            Self::Statement(statement) => edit(statement),
        }
    }

    pub fn holds(&self, id: StatementId) -> bool {
        match self {
            Self::Loop(the_loop) => the_loop.body.nodes.iter().any(|node| node.holds(id)),
            Self::Statement(statement) => statement.id == id,
        }
    }

    pub fn touches(&self, array: ArrayId, terms: &Terms) -> bool {
        self.statements().iter().flat_map(|it| it.cells(terms)).any(|cell| terms.cell(cell).array == array)
    }

    /// Has it compute `new` wherever it computes `old`.
    pub fn replace_input(&mut self, old: Term, new: Term, terms: &mut Terms) {
        let mut replace = |_: &mut Terms, part: Term| match part.cmp(&old) {
            std::cmp::Ordering::Less => Some(part),
            std::cmp::Ordering::Equal => Some(new),
            std::cmp::Ordering::Greater => None,
        };
        self.edit_statements(&mut |statement| statement.map_inputs(|input| terms.rewritten(input, &mut replace)));
    }
}

impl Body {
    pub fn of(node: impl Into<Node>) -> Self {
        Self { locals: Vec::new(), nodes: vec![node.into()] }
    }

    /// The loops directly in it.
    pub fn loops(&self) -> impl Iterator<Item = &Loop> {
        self.nodes.iter().filter_map(Node::as_loop)
    }

    pub fn loops_mut(&mut self) -> impl Iterator<Item = &mut Loop> {
        self.nodes.iter_mut().filter_map(|node| if let Node::Loop(the_loop) = node { Some(the_loop) } else { None })
    }

    /// The loops at any depth, each before those in it.
    pub fn all_loops(&self) -> Vec<&Loop> {
        self.loops().flat_map(|the_loop| [vec![the_loop], the_loop.body.all_loops()].concat()).collect()
    }

    /// The statements at any depth.
    pub fn statements(&self) -> Vec<&Statement> {
        self.nodes.iter().flat_map(Node::statements).collect()
    }

    pub fn edit_statements(&mut self, edit: &mut dyn FnMut(&mut Statement)) {
        self.nodes.iter_mut().for_each(|node| node.edit_statements(edit));
    }

    /// The loop that is all of it.
    pub fn only_loop(&self) -> Option<&Loop> {
        self.nodes.iter().exactly_one().ok()?.as_loop()
    }

    pub fn append(&mut self, other: Self) {
        self.locals.extend(other.locals);
        self.nodes.extend(other.nodes);
    }

    /// Puts `other` in the place of one node.
    pub fn splice(&mut self, position: usize, other: Self) {
        self.locals.extend(other.locals);
        self.nodes.splice(position..=position, other.nodes);
    }

    /// The same with what `map` makes of each loop directly in it.
    pub fn map_loops(self, mut map: impl FnMut(Loop) -> Self) -> Self {
        let mut mapped = Self { locals: self.locals, nodes: Vec::new() };
        for node in self.nodes {
            match node {
                Node::Loop(the_loop) => mapped.append(map(the_loop)),
                statement => mapped.nodes.push(statement),
            }
        }
        mapped
    }

    /// Puts `value` in the place of a counter from outside it.
    pub fn substitute(&mut self, counter: Counter, value: &Affine, terms: &mut Terms) {
        let substitute = |form: &mut Affine| *form = form.substituted(counter, value);
        for node in &mut self.nodes {
            match node {
                Node::Loop(the_loop) => {
                    the_loop.bounds.iter_mut().for_each(substitute);
                    the_loop.strip.iter_mut().for_each(|strip| substitute(&mut strip.start));
                    the_loop.body.substitute(counter, value, terms);
                }
                Node::Statement(statement) => {
                    statement.guards.iter_mut().for_each(substitute);
                    statement.target = terms.substituted(statement.target, counter, value);
                    statement.map_inputs(|input| terms.substituted(input, counter, value));
                }
            }
        }
    }

    /// Puts what `map` gives in the place of each cell of an array.
    pub fn map_cells(&mut self, array: ArrayId, terms: &mut Terms, map: &mut dyn FnMut(&Cell) -> Cell) {
        let mut replace = |terms: &mut Terms, part: Term| match &terms[part].shape {
            Shape::Read(cell) if cell.array == array => Some(terms.read(map(cell))),
            _ => terms[part].reads.iter().all(|&read| terms.cell(read).array != array).then_some(part),
        };
        self.edit_statements(&mut |statement| {
            statement.target = terms.rewritten(statement.target, &mut replace);
            statement.map_inputs(|input| terms.rewritten(input, &mut replace));
        });
    }
}

impl Loop {
    pub fn new(counter: Counter, bounds: Vec<Affine>, body: Body) -> Self {
        Self { counter, bounds, pace: Pace::Each, strip: None, lanes: None, registers: Registers::default(), body }
    }

    /// A loop over the same values.
    pub fn with_body(&self, body: Body) -> Self {
        Self { pace: self.pace, strip: self.strip.clone(), ..Self::new(self.counter, self.bounds.clone(), body) }
    }

    pub fn is_innermost(&self) -> bool {
        self.body.loops().next().is_none()
    }

    /// How many loops lie within each other, from this one on.
    pub fn depth(&self) -> usize {
        1 + self.body.loops().map(Self::depth).max().unwrap_or(0)
    }

    /// What holds in its body, if `given` holds around it.
    pub fn inside(&self, given: &[Affine]) -> Vec<Affine> {
        [given, &self.bounds].concat()
    }

    /// Each bound that the counter has from below, or from above.
    pub fn bounds_from(&self, side: Side) -> impl Iterator<Item = &Affine> {
        self.bounds.iter().filter(move |it| it.coefficient(self.counter).signum() == side as i64)
    }

    pub fn is_bounded(&self) -> bool {
        [Side::Below, Side::Above].into_iter().all(|side| self.bounds_from(side).next().is_some())
    }

    /// The bounds that do not mention the counter.
    pub fn guards(&self) -> impl Iterator<Item = &Affine> {
        self.bounds.iter().filter(|it| !it.mentions(self.counter))
    }

    /// The number of values within its bounds less one, if it has a single bound on each side.
    pub fn span(&self) -> Option<Affine> {
        let only =
            |side: Side| self.bounds_from(side).exactly_one().ok().filter(|it| it.coefficient(self.counter).abs() == 1);
        Some(only(Side::Below)? + only(Side::Above)?)
    }

    pub fn constant_count(&self) -> Option<i64> {
        Some(self.span()?.as_constant()? + 1)
    }

    /// Renumbers the iterations, so that the counter is greater by `amount`.
    pub fn shift(&mut self, amount: &Affine, terms: &mut Terms) {
        let old = &Affine::of(self.counter) - amount;
        self.bounds.iter_mut().for_each(|bound| *bound = bound.substituted(self.counter, &old));
        self.strip.iter_mut().for_each(|strip| strip.start = &strip.start + amount);
        self.body.substitute(self.counter, &old, terms);
    }

    /// It and the loops in it that lead to a statement.
    pub fn path_to(&self, id: StatementId) -> Vec<&Self> {
        std::iter::successors(Some(self), |outer| outer.body.nodes.iter().find(|node| node.holds(id))?.as_loop())
            .collect()
    }
}

/// A side of a counter, as the sign of its coefficient in a bound on that side.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Below = 1,
    Above = -1,
}

impl From<Loop> for Node {
    fn from(the_loop: Loop) -> Self {
        Self::Loop(the_loop)
    }
}

impl From<Statement> for Node {
    fn from(statement: Statement) -> Self {
        Self::Statement(statement)
    }
}
