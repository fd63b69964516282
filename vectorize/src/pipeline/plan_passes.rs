//! Reads the arguments of `loop-vectorize`, which are changes to the table of plan passes.

use vplan::transform::{Obstacle, Pass, Passes};

use super::{Arguments, PipelineError};

/// Changes to a table of plan passes, in their order.
#[derive(Default)]
pub(crate) struct TableEdits(Vec<Edit>);

enum Edit {
    Insert(Pass, Position),
    Skip(&'static str),
}

/// Where a pass goes. A row is given by its name.
#[derive(Clone, Copy)]
enum Position {
    Usual,
    Before(&'static str),
    After(&'static str),
}

impl Edit {
    fn apply(&self, table: &mut Passes) -> Result<(), Obstacle> {
        match self {
            Self::Insert(pass, Position::Usual) => table.add(pass.clone()),
            Self::Insert(pass, Position::Before(row)) => table.insert_before(row, pass.clone()),
            Self::Insert(pass, Position::After(row)) => table.insert_after(row, pass.clone()),
            Self::Skip(row) => table.skip(row),
        }
    }
}

impl TableEdits {
    /// Reads them, and tries each on vplan's own table, so that a mistake is reported at its place in the text.
    pub fn read(arguments: &Arguments<'_>) -> Result<Self, PipelineError> {
        let mut reader = Reader { table: Passes::default(), edits: Self::default() };
        arguments.list().iter().try_for_each(|item| reader.item(item))?;
        Ok(reader.edits)
    }

    /// The table with these changes.
    pub fn applied_to(&self, mut table: Passes) -> Result<Passes, Obstacle> {
        self.0.iter().try_for_each(|edit| edit.apply(&mut table))?;
        Ok(table)
    }
}

struct Reader {
    /// With the edits so far.
    table: Passes,
    edits: TableEdits,
}

impl Reader {
    fn item(&mut self, item: &Arguments<'_>) -> Result<(), PipelineError> {
        let (name, arguments) = item.name_and_arguments()?;
        match name.text() {
            Some("skip") if arguments.list().is_empty() => Err(item.error("expected `skip<ROWS>`")),
            Some("skip") => arguments.list().iter().try_for_each(|row| self.skip(row)),
            Some(side @ ("before" | "after")) => {
                let parts = arguments.split(';');
                let (row, passes) = match parts.as_slice() {
                    [row, passes] if !passes.list().is_empty() => (self.row(row)?, passes.list()),
                    _ => return Err(item.error(format!("expected `{side}<ROW;PLAN PASSES>`"))),
                };
                if side == "before" {
                    passes.iter().try_for_each(|pass| self.insert(pass, Position::Before(row)))
                } else {
                    // Each goes directly after the row, and so in front of those that are there already.
                    passes.iter().rev().try_for_each(|pass| self.insert(pass, Position::After(row)))
                }
            }
            _ => self.insert(item, Position::Usual),
        }
    }

    fn row(&self, name: &Arguments<'_>) -> Result<&'static str, PipelineError> {
        let text = name.text().unwrap_or_default();
        let rows = || self.table.iter().map(Pass::name);
        match rows().find(|&row| row == text) {
            Some(row) => Ok(row),
            None if text.is_empty() => Err(name.error("the name of a row is missing here")),
            None => Err(name.unknown(format!("the table of plan passes has no row `{text}`"), rows())),
        }
    }

    fn skip(&mut self, name: &Arguments<'_>) -> Result<(), PipelineError> {
        let edit = Edit::Skip(self.row(name)?);
        self.add(edit).map_err(|obstacle| name.error(obstacle.to_string()))
    }

    fn insert(&mut self, item: &Arguments<'_>, position: Position) -> Result<(), PipelineError> {
        let built_in = Passes::default();
        let rows_named = |name: &str| built_in.iter().filter(|row| row.name() == name).cloned().collect::<Vec<Pass>>();
        let pass = match item.plan_pass() {
            Ok(pass) => pass,
            // The table knows best why such a row cannot be added.
            Err(unknown) => rows_named(item.text().unwrap_or_default()).pop().ok_or(unknown)?,
        };
        // A clean-up has rows for several forms. The last that fits the place is taken.
        let others = if pass.is_repeatable() { rows_named(pass.name()) } else { Vec::new() };
        let Err(obstacle) = self.add(Edit::Insert(pass, position)) else { return Ok(()) };
        if others.into_iter().rev().any(|row| self.add(Edit::Insert(row, position)).is_ok()) {
            return Ok(());
        }
        Err(item.error(obstacle.to_string()))
    }

    fn add(&mut self, edit: Edit) -> Result<(), Obstacle> {
        edit.apply(&mut self.table)?;
        self.edits.0.push(edit);
        Ok(())
    }
}
