//! Reports as documents: a graph as a picture or as a page to explore, and a comparison as Markdown or as a page.

mod diff_page;
mod diff_text;
mod drawing;
mod layout;
mod page;
mod picture;
mod viewer;

pub use diff_text::Section;
pub use viewer::Viewer;
