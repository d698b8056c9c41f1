//! A folder of `fixtures/op_cases`, whose cases lie side by side in one graph.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use crate::graph::Graph;

pub struct Family {
    pub folder: PathBuf,
    pub graph: Graph,
    pub cases: Vec<Case>,
}

pub struct Case {
    /// `FAMILY/OP` or `FAMILY/OP.VARIANT`. The names of the case's nodes start with it.
    pub name: String,
    /// Where the expected outputs come from, as `Source` in `scripts/op_cases/recipe.py` names it.
    pub source: String,
    /// The nodes whose values are compared.
    pub results: Vec<String>,
}

impl Family {
    pub fn all() -> Vec<Self> {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/op_cases");
        root.read_dir().unwrap().map(|entry| Self::read(entry.unwrap().path())).collect()
    }

    fn read(folder: PathBuf) -> Self {
        let graph = Graph::decode(&zstd::decode_all(File::open(folder.join("model.pb.zst")).unwrap()).unwrap());
        let case = |line: &str| {
            let (name, source) = line.split_once(' ').unwrap();
            let prefix = format!("{name}/result_");
            let results = graph.names().filter(|node| node.starts_with(&prefix)).map(String::from).collect();
            Case { name: name.into(), source: source.into(), results }
        };
        let cases = fs::read_to_string(folder.join("cases.txt")).unwrap().lines().map(case).collect();
        Self { folder, graph, cases }
    }

    pub fn results(&self) -> Vec<&str> {
        self.cases.iter().flat_map(|case| &case.results).map(String::as_str).collect()
    }
}

impl Case {
    /// The op type that this case is evidence for.
    pub fn op(&self) -> &str {
        self.name.split(['/', '.']).nth(1).unwrap()
    }
}
