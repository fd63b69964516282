//! Reads the fields of wide integers as the lanes of a vector, and the other way round.
//!
//! ```text
//! trunc x     trunc (lshr x, 8)        are lanes of        bitcast x
//! a | b << 8     c | d << 8            are                 bitcast <a, b, c, d>
//! ```

use itertools::Itertools;
use vplan_ir::{CastOp, Scalar, Type, Value};

use super::Tree;
use crate::straight::fields::{Field, Join, field, join};
use crate::straight::lanes::{Source, padded};

impl Tree<'_, '_> {
    /// Whether the bundle is such fields. Then `user` has taken them from a vector; other users keep their shifts.
    pub(super) fn take_fields(&mut self, bundle: &[Value], user: Value) -> bool {
        let editor = &self.slp.editor;
        let fields: Option<Vec<Field>> = bundle.iter().map(|&value| field(editor, value)).collect();
        let is_alike = |fields: &Vec<Field>| fields.iter().map(|it| (it.bits, editor.ty(it.whole))).all_equal();
        let Some(fields) = fields.filter(is_alike) else { return false };
        let wholes = fields.iter().map(|field| field.whole).unique().collect_vec();
        if 2 * wholes.len() > bundle.iter().unique().count() {
            return false;
        }

        let bits = fields[0].bits;
        let element = Scalar::Int(bits as u8);
        // A back end takes an integer of three bytes apart in memory.
        let whole_bits = editor.ty(wholes[0]).bits().next_power_of_two();
        let per_whole = whole_bits / bits;
        let ty = self.padded_type(bundle);
        let source = if let [only] = wholes[..] { only } else { self.request(&wholes, user) };
        let mut cursor = self.cursor(user, bundle[0]);
        let source = cursor.resize(source, whole_bits, CastOp::ZExt);
        let all = cursor.cast(CastOp::Bitcast, source, Type::vector(element, cursor.editor.ty(source).bits() / bits));
        let first_lane = |whole: Value| wholes.iter().take_while(|&&other| other != whole).count() as u32 * per_whole;
        let sources = fields.iter().map(|field| Source::Lane(all, first_lane(field.whole) + field.index));
        let narrow = cursor.assemble(element, padded(sources.collect(), None));
        let vector = cursor.cast(CastOp::ZExt, narrow, ty);
        self.members.insert(vector, bundle.to_vec());
        self.replace_by_lanes(bundle, &[], vector, user, Some(user));
        true
    }

    /// Whether each value of the bundle is joined from fields that fill it. Then `user` has taken them from a vector.
    pub(super) fn take_joins(&mut self, bundle: &[Value], user: Value) -> bool {
        let editor = &self.slp.editor;
        let joins: Option<Vec<Join>> = bundle.iter().map(|&value| join(editor, value)).collect();
        let is_full = |join: &Join| {
            join.fields.len().is_power_of_two() && join.bits * join.fields.len() as u32 == editor.ty(bundle[0]).bits()
        };
        let is_alike = |joins: &Vec<Join>| joins.iter().map(|it| (it.bits, editor.ty(it.fields[0]))).all_equal();
        let Some(joins) = joins.filter(|joins| joins.iter().all(is_full) && is_alike(joins)) else { return false };
        // The fields of bytes that are computed are better off in vectors of their own.
        if !joins.iter().all(|join| join.is_of_loads(editor)) || !bundle.iter().all_unique() {
            return false;
        }

        let ty = self.padded_type(bundle);
        let request = self.request(&joins.iter().flat_map(|join| &join.fields).copied().collect_vec(), user);
        let mut cursor = self.cursor(user, bundle[0]);
        let narrow = cursor.resize(request, joins[0].bits, CastOp::ZExt);
        let vector = cursor.cast(CastOp::Bitcast, narrow, ty);
        self.members.insert(vector, bundle.to_vec());
        self.replace_by_lanes(bundle, &[], vector, user, Some(user));
        true
    }
}
