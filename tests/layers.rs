//! A part of `src/` may use only the parts that `docs/architecture.md` lists before it, and the command line
//! only the API.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The first column of the page's table of layers.
fn layers() -> Vec<String> {
    let page = fs::read_to_string(root().join("docs/architecture.md")).unwrap();
    let rows = page.split("## Layers").nth(1).unwrap().split("\n## ").next().unwrap().lines();
    rows.filter_map(|row| Some(row.strip_prefix("| `")?.split(['`', '/']).next()?.to_owned())).collect()
}

fn sources(path: PathBuf) -> Vec<PathBuf> {
    match path.read_dir() {
        Ok(entries) => entries.flat_map(|entry| sources(entry.unwrap().path())).collect(),
        Err(_) => path.extension().is_some_and(|extension| extension == "rs").then_some(path).into_iter().collect(),
    }
}

/// A file without its lines of comment.
fn code_of(file: &Path) -> String {
    let text = fs::read_to_string(file).unwrap();
    text.lines().filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n")
}

fn parts_used(code: &str) -> Vec<String> {
    names_after("crate::", code)
}

/// The first name of each path that follows `prefix`, also inside `prefix{a, b::c}`.
fn names_after(prefix: &str, code: &str) -> Vec<String> {
    let first_name =
        |path: &str| path.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap().to_owned();
    let mut used = vec![];
    for path in code.split(prefix).skip(1) {
        used.push(first_name(path));
        let mut depth = 0;
        for (at, character) in path.char_indices().filter(|_| path.starts_with('{')) {
            depth += i32::from(character == '{') - i32::from(character == '}');
            match (depth, character) {
                (0, _) => break,
                (1, '{' | ',') => used.push(first_name(&path[at + 1..])),
                _ => {}
            }
        }
    }
    used
}

#[test]
fn grouped_imports_are_seen() {
    let used = parts_used("use crate::{ir::{self, Op}, mlir};\nlet x = crate::tf::read();");
    assert_eq!(used, ["", "ir", "mlir", "tf"]);
}

#[test]
fn no_part_uses_a_later_one() {
    let layers = layers();
    let rank = |name: &str| layers.iter().position(|layer| layer == name);
    let mut faults = vec![];
    for entry in root().join("src").read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let name = entry.file_stem().unwrap().to_str().unwrap().to_owned();
        if name == "lib" {
            continue;
        }
        let own = rank(&name).unwrap_or_else(|| panic!("docs/architecture.md does not list src/{name}"));
        for file in sources(entry) {
            let later = parts_used(&code_of(&file)).into_iter().filter(|used| rank(used) > Some(own));
            faults.extend(later.map(|used| format!("{} uses {used}", file.display())));
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

/// For each file or folder in a folder of `src/`, the others there that it uses outside its tests. A name that is
/// none of theirs is an item of `mod.rs`, which uses them all.
fn uses_within(folder: &str) -> BTreeMap<String, BTreeSet<String>> {
    let entries: Vec<PathBuf> =
        root().join("src").join(folder).read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    let name_of = |path: &Path| path.file_stem().unwrap().to_str().unwrap().to_owned();
    let names: BTreeSet<String> = entries.iter().map(|entry| name_of(entry)).collect();
    let mut uses = BTreeMap::new();
    for entry in entries {
        let mut used = BTreeSet::new();
        for file in sources(entry.clone()) {
            let code = code_of(&file);
            let code = code.split("#[cfg(test)]").next().unwrap();
            used.extend(names_after(&format!("crate::{}::", folder.replace('/', "::")), code));
            if file == entry || file == entry.join("mod.rs") {
                used.extend(names_after("super::", code));
            }
        }
        let owner = |name: String| if names.contains(&name) { name } else { "mod".to_owned() };
        let mut used: BTreeSet<String> = used.into_iter().filter(|name| !name.is_empty()).map(owner).collect();
        if name_of(&entry) == "mod" {
            used = names.clone();
        }
        used.remove(&name_of(&entry));
        uses.insert(name_of(&entry), used);
    }
    uses
}

#[test]
fn no_files_of_the_lowering_or_the_planner_use_each_other() {
    for folder in ["lower", "lower/ops", "fast/plan"] {
        let mut uses = uses_within(folder);
        assert!(uses.iter().any(|(name, used)| name != "mod" && !used.is_empty()), "no imports were seen in {folder}");
        while let Some(first) = uses.iter().find(|(_, used)| used.is_empty()).map(|(name, _)| name.clone()) {
            uses.remove(&first);
            uses.values_mut().for_each(|used| _ = used.remove(&first));
        }
        uses.remove("mod");
        assert!(uses.is_empty(), "src/{folder} has a circle among {uses:#?}");
    }
}

#[test]
fn the_command_line_uses_only_the_api() {
    let mut faults = vec![];
    for file in sources(root().join("src/cli")) {
        let beneath = parts_used(&code_of(&file)).into_iter().filter(|used| !["api", "cli"].contains(&used.as_str()));
        faults.extend(beneath.map(|used| format!("{} uses {used}", file.display())));
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

/// Whether a line has a word such as `--shape` or `-o`, or names one of the commands.
fn names_a_flag(line: &str) -> bool {
    let is_flag =
        |word: &str| word == "-o" || word.strip_prefix("--").is_some_and(|name| name.starts_with(char::is_lowercase));
    line.split([' ', '`', '"', '(']).any(is_flag) || line.contains("`tfinspect ") || line.contains("tfconvert")
}

#[test]
fn only_the_front_end_names_a_flag() {
    assert!(names_a_flag(r#"hint("fix it with --shape")"#) && !names_a_flag("x - -offset"));
    let mut faults = vec![];
    for file in sources(root().join("src")) {
        if !["src/cli", "src/bin"].iter().any(|front_end| file.starts_with(root().join(front_end))) {
            let text = fs::read_to_string(&file).unwrap();
            faults.extend(
                text.lines().filter(|line| names_a_flag(line)).map(|line| format!("{}: {line}", file.display())),
            );
        }
    }
    assert!(faults.is_empty(), "a hint points to an option with a `Term`: {faults:#?}");
}
