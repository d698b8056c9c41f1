//! The folder that a split model is stored as. `docs/serving.md` describes the format.

use std::io::Write;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Port, function_ports};
use crate::error::{Error, FETCH_AGAIN, Result};
use crate::ir::{Function, Module};
use crate::lower::Extent;
use crate::mlir;
use crate::passes::{CORE, Split};
use crate::source::{Folder, FolderOutput, SPLIT_MANIFEST};
use crate::tensor::{StringTable, digest_of_strings};
use crate::tf::records::{Records, write_record};

const VERSION: u32 = 1;
const CORE_FILE: &str = "core.mlir";
const HOST_FILE: &str = "host.mlir";
pub const STRINGS_FILE: &str = "strings.tfrecord";
pub const SPLIT_FILES: [&str; 4] = [SPLIT_MANIFEST, CORE_FILE, HOST_FILE, STRINGS_FILE];

/// Of the host's `main`. Its constants are only ids, which mean nothing with another folder's strings.
const STRINGS_ATTRIBUTE: &str = "tfinspect.strings";

#[derive(Serialize)]
struct Manifest {
    version: u32,
    /// That the folder was made from.
    signature: Option<String>,
    #[serde(flatten)]
    model: Ends,
    core: Ends,
}

#[derive(Deserialize)]
struct Versioned {
    version: u32,
}

/// In the order of a function's arguments and results.
#[derive(Serialize)]
struct Ends {
    inputs: Vec<End>,
    outputs: Vec<End>,
}

#[derive(Serialize)]
struct End {
    key: String,
    dtype: &'static str,
    shape: Vec<Option<i64>>,
}

impl Ends {
    fn of(function: &Function) -> Self {
        let size = |extent| if let Extent::Fixed(size) = extent { Some(size) } else { None };
        let end = |port: Port| End {
            key: port.key,
            dtype: port.type_name,
            shape: port.shape.into_iter().flatten().map(size).collect(),
        };
        let (inputs, outputs) = function_ports(function);
        Self { inputs: inputs.into_iter().map(end).collect(), outputs: outputs.into_iter().map(end).collect() }
    }
}

pub fn write_split(
    split: &Split,
    signature: Option<&str>,
    options: &mlir::PrintOptions,
    output: &mut FolderOutput,
) -> Result<()> {
    let mut host = split.host.clone();
    let strings = host.strings.clone();
    host.functions[0].attrs.set(STRINGS_ATTRIBUTE, &*digest_of_strings(strings.iter()));
    let manifest = Manifest {
        version: VERSION,
        signature: signature.map(str::to_owned),
        model: Ends::of(&host.functions[0]),
        core: Ends::of(&split.core.functions[0]),
    };
    let manifest = serde_json::to_string_pretty(&manifest).map_err(|cause| error!(Internal, "{cause}"))?;
    output.write(SPLIT_MANIFEST, |out: &mut dyn Write| Ok(writeln!(out, "{manifest}")?))?;
    output.write(CORE_FILE, |out| mlir::print(&split.core, options, out))?;
    output.write(HOST_FILE, |out| mlir::print(&host, options, out))?;
    output.write(STRINGS_FILE, |out| strings.iter().try_for_each(|string| write_record(string, out)))
}

/// The whole model: the host part with the core linked in. It is not verified yet.
pub fn read_split(folder: &Folder) -> Result<Module> {
    let manifest = folder.read(SPLIT_MANIFEST)?.into_utf8()?;
    let version = serde_json::from_slice::<Versioned>(&manifest.data);
    let version = version.map_err(|cause| Error::damaged("the file", cause).in_file(&manifest.path))?.version;
    if version != VERSION {
        let error = error!(Unsupported, "the folder has format {version}, and only format {VERSION} is known");
        return Err(error.in_file(&manifest.path).hint("upgrade tfinspect"));
    }
    let read_module = |name| {
        let file = folder.read(name)?.into_utf8()?;
        mlir::read(&file.data).map_err(|error| error.in_file(&file.path))
    };
    let mut module = linked(read_module(HOST_FILE)?, read_module(CORE_FILE)?)
        .map_err(|error| error.in_file(folder.path_of(CORE_FILE)))?;
    let file = folder.read(STRINGS_FILE)?;
    let stated = module.function("main").and_then(|main| main.attrs.str(STRINGS_ATTRIBUTE));
    module.strings = read_strings(&file.data, stated).map_err(|error| error.in_file(&file.path))?;
    Ok(module)
}

/// Puts the core in the place of its declaration.
pub fn linked(mut host: Module, core: Module) -> Result<Module> {
    host.functions.retain(|function| &*function.name != CORE);
    ensure!(core.function("main").is_some(), "the core has no @main");
    for mut function in core.functions {
        if &*function.name == "main" {
            function.name = CORE.into();
        }
        function.visibility = Some("private".into());
        // A function that the host kept under this name is the same one.
        if host.function(&function.name) != Some(&function) {
            host.functions.push(function);
        }
    }
    Ok(host)
}

fn read_strings(data: &[u8], stated_digest: Option<&str>) -> Result<Arc<StringTable>> {
    let mut strings = StringTable::default();
    let mut records = Records::new(data);
    while let Some(string) = records.next_record()? {
        strings.id_of(string)?;
    }
    if Some(&*digest_of_strings(strings.iter())) != stated_digest {
        return Err(error!(Invalid, "these are not the strings that {HOST_FILE} was written with").hint(FETCH_AGAIN));
    }
    Ok(Arc::new(strings))
}
