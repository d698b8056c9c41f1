//! The names of a function's signatures, and the keys of their inputs and outputs.

use std::collections::BTreeSet;

use crate::ir::{Attr, Attrs, Function};

/// The attribute of an argument that stands for a global tensor or an asset, and is no input.
pub const BOUND_INPUT: &str = "tf_saved_model.bound_input";

/// Those that the function is exported under, else its own.
pub fn signature_names(function: &Function) -> Vec<&str> {
    let exported = function.exported_names();
    if exported.is_empty() { vec![&function.name] } else { exported }
}

/// For each argument that is not bound.
pub fn input_keys(function: &Function) -> Vec<String> {
    let attrs_of = |position| function.arg_attrs.get(position);
    let is_fed = |&position: &usize| attrs_of(position).is_none_or(|attrs| attrs.get(BOUND_INPUT).is_none());
    let fed: Vec<usize> = (0..function.body.args.len()).filter(is_fed).collect();
    let mut names = entry_names(function, "inputs");
    if names.len() == function.body.args.len() {
        names = fed.iter().map(|&position| names[position]).collect();
    }
    keys(&fed.into_iter().map(attrs_of).collect::<Vec<_>>(), &names, "arg")
}

pub fn output_keys(function: &Function) -> Vec<String> {
    let attrs: Vec<_> = (0..function.result_types.len()).map(|position| function.result_attrs.get(position)).collect();
    keys(&attrs, &entry_names(function, "outputs"), "result")
}

fn entry_names<'f>(function: &'f Function, side: &str) -> Vec<&'f str> {
    match function.attrs.dict("tf.entry_function").and_then(|entry| entry.get(side)).and_then(Attr::as_str) {
        None | Some("") => vec![],
        Some(listed) => listed.split(',').map(str::trim).collect(),
    }
}

/// A value whose key an earlier one has gets that of its position.
fn keys(attrs: &[Option<&Attrs>], entry_names: &[&str], stem: &str) -> Vec<String> {
    let mut taken = BTreeSet::new();
    let key = |(position, own): (usize, &Option<&Attrs>)| {
        let entry_name = entry_names.get(position).copied().filter(|_| entry_names.len() == attrs.len());
        let written = own.and_then(Attrs::key).or(entry_name).filter(|key| !key.is_empty() && !taken.contains(*key));
        let mut key = written.map_or_else(|| format!("{stem}{position}"), str::to_owned);
        while !taken.insert(key.clone()) {
            key.push('_');
        }
        key
    };
    attrs.iter().enumerate().map(key).collect()
}
