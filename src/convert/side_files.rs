//! The files that a quantization writes beside its module.

use std::path::Path;

use super::ExportOptions;
use crate::error::{Result, Term};
use crate::quantize::Quantization;
use crate::source::{Output, outputs_collide};

/// They are started before the work, so that a bad path costs no calibration.
pub struct SideFiles {
    ranges: Option<Output>,
    report: Option<Output>,
}

impl SideFiles {
    pub fn start(destination: &Path, options: &ExportOptions, start: impl Fn(&Path) -> Result<Output>) -> Result<Self> {
        let ExportOptions { save_ranges, quantization_report, weights, convert, .. } = options;
        let has_ranges =
            convert.quantize.as_ref().is_some_and(|own| !own.calibration.is_empty() || own.ranges.is_some());
        if save_ranges.is_some() && !has_ranges {
            return Err(error!(Usage, "there are no ranges to save").hint(wording!["give ", Term::Calibrate]));
        }
        if quantization_report.is_some() && convert.quantize.is_none() {
            return Err(error!(Usage, "there is no quantization to report on").hint(wording!["give ", Term::Quantize]));
        }
        let mut taken: Vec<&Path> = weights.as_deref().into_iter().chain([destination]).collect();
        for path in [save_ranges, quantization_report].into_iter().flatten() {
            if taken.iter().any(|other| outputs_collide(path, other)) {
                return Err(error!(Usage, "two outputs have this path")
                    .hint("give each a file of its own")
                    .in_file(path));
            }
            taken.push(path);
        }
        let ranges = save_ranges.as_deref().map(&start).transpose()?;
        Ok(Self { ranges, report: quantization_report.as_deref().map(&start).transpose()? })
    }

    pub fn commit(mut self, reports: &[Quantization]) -> Result<()> {
        if let Some((output, ranges)) =
            self.ranges.as_mut().zip(reports.iter().find_map(|report| report.ranges.as_ref()))
        {
            output.write(|out| ranges.write(out))?;
        }
        if let Some(output) = &mut self.report {
            output.write(|out| Quantization::write_all(reports, out))?;
        }
        self.ranges.into_iter().chain(self.report).try_for_each(Output::commit)
    }
}
