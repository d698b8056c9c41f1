//! The only use of `serde_yaml`, which is no longer maintained.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::Result;
use crate::source::File;

/// `hint` is the next step if the text is not such a value.
pub fn read<T: DeserializeOwned>(file: &File, hint: &str) -> Result<T> {
    let text = file.text()?;
    serde_yaml::from_str(text).map_err(|cause| {
        let error = match cause.location() {
            Some(place) => {
                let written = format!(" at line {} column {}", place.line(), place.column());
                error!(Invalid, "{}", cause.to_string().replacen(&written, "", 1)).in_text(text, place.index())
            }
            None => error!(Invalid, "{cause}"),
        };
        error.in_file(&file.path).hint(hint)
    })
}

pub fn write(value: &impl Serialize) -> Result<String> {
    serde_yaml::to_string(value).map_err(|cause| error!(Internal, "cannot print the report: {cause}"))
}
