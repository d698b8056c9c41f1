//! A page on which a model's structure can be explored. Each level is laid out here; the script only moves between them.

mod data;

use std::io::Write;

use base64::Engine;
use flate2::Compression;
use flate2::write::GzEncoder;

use super::page::page;
use crate::error::Note;
use crate::inspect::structure::Structure;
use crate::text::markup;

pub const STYLE: &str = include_str!("viewer.css");

/// They share one scope, and each uses only those before it.
const SCRIPTS: [&str; 7] = [
    include_str!("script/model.js"),
    include_str!("script/dom.js"),
    include_str!("script/camera.js"),
    include_str!("script/canvas.js"),
    include_str!("script/panel.js"),
    include_str!("script/search.js"),
    include_str!("script/main.js"),
];

/// One computation, ready to be written as a page.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Viewer {
    /// What was assumed or could not be found out. The page shows them.
    pub notes: Vec<Note>,
    structure: Structure,
}

impl Viewer {
    pub(crate) fn new(structure: Structure) -> Self {
        Self { notes: structure.notes.clone(), structure }
    }

    /// One file that needs no server and no network.
    pub fn to_html(&self) -> String {
        let title = markup(&self.structure.path.display().to_string());
        page(&title, &[STYLE], &element(&self.structure, &self.notes), Some(&script()))
    }
}

/// The files import from one another for the linter and the type checker. Joined, they need not.
pub fn script() -> String {
    let lines = SCRIPTS.iter().flat_map(|script| script.lines()).filter(|line| !line.starts_with("import "));
    lines.flat_map(|line| [line, "\n"]).collect()
}

/// The model's names reach the page only as compressed data, which the script shows as text.
pub fn element(structure: &Structure, notes: &[Note]) -> String {
    let json = serde_json::to_vec(&data::Document::of(structure, notes)).expect("the document has only plain data");
    let mut packed = GzEncoder::new(vec![], Compression::fast());
    let packed = packed.write_all(&json).and_then(|()| packed.finish()).expect("a vector takes any bytes");
    let packed = base64::engine::general_purpose::STANDARD.encode(packed);
    format!("{}<script type=\"text/plain\" id=\"structure\">{packed}</script>\n", include_str!("viewer.html"))
}
