//! No module of the vectorizer, of the scheduler or of the command uses one that uses it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use regex_lite::Regex;
use vplan_tests::tools;
use walkdir::WalkDir;

type Uses = BTreeMap<String, BTreeSet<String>>;

/// The first word of each path that follows `prefix`, such as `a` and `b` in `prefix{a::{c}, b}`.
fn words_after(text: &str, prefix: &str) -> Vec<String> {
    let word = |text: &str| text.trim_start().chars().take_while(|it| it.is_alphanumeric() || *it == '_').collect();
    let mut words: Vec<String> = Vec::new();
    for (at, _) in text.match_indices(prefix) {
        let rest = &text[at + prefix.len()..];
        let mut depth = 0;
        words.push(word(rest));
        for (at, letter) in rest.char_indices().filter(|_| rest.starts_with('{')) {
            depth += i32::from(letter == '{') - i32::from(letter == '}');
            match letter {
                _ if depth == 0 => break,
                '{' | ',' if depth == 1 => words.push(word(&rest[at + 1..])),
                _ => {}
            }
        }
    }
    words.retain(|word| !word.is_empty());
    words
}

/// Which of the modules in `folder` each uses. `path` is that of their parent in Rust, and `parent` its file.
fn uses(folder: &str, path: &str, parent: &str) -> Uses {
    let root = tools::package_dir().join("..");
    let comments = Regex::new("//.*").unwrap();
    let code = |file: &Path| comments.replace_all(&fs::read_to_string(file).unwrap(), "").into_owned();
    let parent_code = code(&root.join(parent));
    let declared = Regex::new(r"(?m)^mod (\w+);").unwrap();
    let modules: Vec<String> = declared.captures_iter(&parent_code).map(|found| found[1].to_owned()).collect();
    // The parent hands on some of its modules' items.
    let home = |word: &String| {
        modules
            .iter()
            .find(|&it| it == word || words_after(&parent_code, &format!("use {it}::")).contains(word))
            .cloned()
    };
    let of_module = |module: &String| {
        let own = root.join(folder).join(module);
        let mut words = words_after(&code(&own.with_extension("rs")), "super::");
        let children =
            WalkDir::new(&own).into_iter().flatten().map(|entry| entry.into_path()).filter(|it| it.is_file());
        children.chain([own.with_extension("rs")]).for_each(|file| words.extend(words_after(&code(&file), path)));
        (module.clone(), words.iter().filter_map(home).filter(|other| other != module).collect())
    };
    modules.iter().map(of_module).collect()
}

/// What is left once every module that uses none of the others has been taken away, again and again.
fn circle(mut uses: Uses) -> Uses {
    while let Some(leaf) = uses.keys().find(|&it| !uses[it].iter().any(|used| uses.contains_key(used))).cloned() {
        uses.remove(&leaf);
    }
    uses
}

#[test]
fn modules_are_in_layers() {
    for (folder, path, parent, [upper, lower]) in [
        ("vectorize/src", "crate::", "vectorize/src/lib.rs", ["straight", "pipeline"]),
        ("vectorize/src/loops", "crate::loops::", "vectorize/src/loops.rs", ["search", "scalar"]),
        ("nests/src", "crate::", "nests/src/lib.rs", ["search", "tree"]),
        ("cli/src", "crate::", "cli/src/main.rs", ["opt", "flags"]),
    ] {
        let mut uses = uses(folder, path, parent);
        assert_eq!(circle(uses.clone()), Uses::new(), "in {folder}");
        // One use the other way would be seen.
        uses.get_mut(lower).unwrap().insert(upper.into());
        assert!(circle(uses).contains_key(lower), "in {folder}");
    }
}
