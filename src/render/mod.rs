//! Reports as documents: pictures of a graph, and a comparison as Markdown or as a page.

mod diff_page;
mod diff_text;
mod layout;
mod picture;

pub use diff_text::Section;
