//! Hashes, checksums and counts of extreme bytes and words, with each factor near a limit of the instruction that takes them.

use crate::common::{assert_agree, v3, versions_for};
use itertools::iproduct;
use rayon::prelude::*;
use vplan_ir::GroupSum::{self, *};
use vplan_ir::target::Target;
use vplan_ir::{Function, InstKind};

/// Checks a loop whose `steps` make `%sum` from `%total` and the extended element `%x`. They may carry `%low` too, as
/// `%next.low`. Gives its vector form.
fn checked(target: &Target, extension: &str, ty: &str, steps: &str) -> Function {
    let element = &extension[5..];
    let low =
        if steps.contains("%low") { format!("%low = phi {ty} [ 1, %entry ], [ %next.low, %loop ]") } else { "".into() };
    let text = format!(
        "define void @f(ptr %a, ptr noalias %out) {{
        entry:
          br label %loop
        loop:
          %i = phi i64 [ 0, %entry ], [ %next, %loop ]
          %total = phi {ty} [ 7, %entry ], [ %sum, %loop ]
          {low}
          %p = getelementptr inbounds {element}, ptr %a, i64 %i
          %narrow = load {element}, ptr %p
          %x = {extension} %narrow to {ty}
          {steps}
          %next = add nuw nsw i64 %i, 1
          %last = icmp eq i64 %next, 32
          br i1 %last, label %done, label %loop
        done:
          store {ty} %sum, ptr %out
          ret void
        }}"
    );
    let (scalar, vector, _) = versions_for(target, &text, 16, 1);
    for pattern in [[255; 4], [128; 4], [127; 4], [127, 128, 128, 127], [0, 128, 0, 128], [255, 127, 0, 128]] {
        assert_agree(
            &scalar,
            &vector,
            &[pattern.repeat(16), vec![0; 8]],
            &format!("{}, {extension}: {steps}", target.name),
        );
    }
    vector
}

fn group_sums(function: &Function) -> Vec<GroupSum> {
    let insts = function.blocks().flat_map(|block| function.body(block));
    insts.filter_map(|(_, inst)| if let InstKind::GroupSum(sum) = inst.kind { Some(sum) } else { None }).collect()
}

fn hash_by_groups(target: &Target, factor: i32, extension: &str, ty: &str) -> Vec<GroupSum> {
    let steps = format!("%scaled = mul {ty} %total, {factor}\n%sum = add {ty} %scaled, %x");
    group_sums(&checked(target, extension, ty, &steps))
}

#[test]
fn a_hash_of_extreme_terms_is_exact_for_each_factor() {
    let v3 = v3();
    let factors: Vec<i32> = (-260..=260).chain([-32769, -32768, -32767, 32767, 32768]).collect();
    // With those two, it is no recurrence or a plain sum.
    factors.into_par_iter().filter(|factor| !matches!(factor, 0 | 1)).for_each(|factor| {
        for (extension, ty) in iproduct!(["zext i8", "sext i8", "sext i16"], ["i32", "i64"]) {
            let expected = match (extension, factor) {
                ("zext i8", -128..=127) | ("sext i8", 0..=181) => vec![DotBytePairs, DotWords],
                (_, -32768..=32767) => vec![DotWords],
                _ => vec![],
            };
            assert_eq!(hash_by_groups(&v3, factor, extension, ty), expected, "{factor}, {extension}, {ty}");
        }
    });
}

#[test]
fn a_hash_with_a_small_factor_takes_one_dot_product_of_bytes() {
    let vnni = Target::for_machine("x86_64-linux-gnu", Some("alderlake"), None, None, None).unwrap();
    let arm = Target::for_machine("aarch64-linux-gnu", None, None, Some("+dotprod"), None).unwrap();
    for (factor, is_signed) in iproduct!((-8..=-1).chain(2..=8), [false, true]) {
        let extension = if is_signed { "sext i8" } else { "zext i8" };
        // The greatest weight is the cube of the factor.
        let (fits_signed, fits_unsigned) = ((-5..=5).contains(&factor), (0..=6).contains(&factor));
        let is_mixed = hash_by_groups(&vnni, factor, extension, "i32") == [DotMixedBytes];
        assert_eq!(is_mixed, if is_signed { fits_unsigned } else { fits_signed }, "{factor}, {extension}");
        let alike =
            if is_signed { fits_signed.then_some(DotSignedBytes) } else { fits_unsigned.then_some(DotUnsignedBytes) };
        assert_eq!(hash_by_groups(&arm, factor, extension, "i64"), alike.as_slice(), "{factor}, {extension}");
    }
}

#[test]
fn a_checksum_takes_pairs_of_bytes_only_while_they_fit() {
    for scale in 1..=40 {
        let steps = format!("%y = mul i32 %x, {scale}\n%next.low = add i32 %low, %y\n%sum = add i32 %total, %next.low");
        let sums = group_sums(&checked(&v3(), "zext i8", "i32", &steps));
        // The first pair has the weights 4 and 3.
        assert_eq!(sums.contains(&DotBytePairs), 255 * 7 * scale < 1 << 15, "{scale}");
    }
}

#[test]
fn a_count_keeps_its_sign_and_its_amount() {
    let terms =
        ["zext i1 %is to i64", "sext i1 %is to i64", "select i1 %is, i64 -3, i64 0", "select i1 %is, i64 0, i64 5"];
    for (term, op) in iproduct!(terms, ["add", "sub"]) {
        let steps = format!("%is = icmp slt i16 %narrow, 0\n%term = {term}\n%sum = {op} i64 %total, %term");
        assert!(checked(&v3(), "sext i16", "i64", &steps).to_string().contains("ctpop"), "{steps}");
    }
}
