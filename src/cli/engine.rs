//! The flags that choose and bound the engine, and the report of where a run spent its time.

use std::num::NonZero;

use super::failure::{Failure, Result};
use super::table;
use crate::api::report::NodeTime;
use crate::api::{self, SessionOptions};

const SHOWN_NODES: usize = 20;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Engine {
    /// Fused SIMD kernels on all cores, planned for the inputs' shapes
    Fast,
    /// The interpreter that follows the specification op by op
    Reference,
}

#[derive(clap::Args)]
pub struct EngineFlags {
    /// What computes the outputs
    #[arg(long, value_enum, ignore_case = true, default_value = "fast")]
    engine: Engine,
    /// The most threads to compute on [default: one for each core]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZero<usize>>,
    /// Refuse a run whose tensors need more memory than this, such as 512M or 4G; mapped weights do not count
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    max_memory: Option<usize>,
    /// Report the time that each node takes
    #[arg(long)]
    profile: bool,
}

impl EngineFlags {
    pub fn options(&self) -> Result<SessionOptions> {
        if self.profile && self.engine == Engine::Reference {
            return Err(Failure::usage("only the fast engine has a profile", "drop --engine reference"));
        }
        let mut options = SessionOptions::default();
        options.engine = match self.engine {
            Engine::Fast => api::Engine::Fast,
            Engine::Reference => api::Engine::Reference,
        };
        options.max_memory = self.max_memory;
        options.profile = self.profile;
        Ok(options)
    }
}

/// Bytes, or a number of binary kilo-, mega-, giga- or terabytes.
fn parse_size(text: &str) -> Result<usize, String> {
    let digits = text.trim_end_matches(char::is_alphabetic);
    let power = match text[digits.len()..].to_lowercase().as_str() {
        "" | "b" => Some(0),
        "k" | "kb" | "kib" => Some(1),
        "m" | "mb" | "mib" => Some(2),
        "g" | "gb" | "gib" => Some(3),
        "t" | "tb" | "tib" => Some(4),
        _ => None,
    };
    let number = digits.trim().parse::<f64>().ok().filter(|number| *number >= 0.0);
    let bytes = number.zip(power).map(|(number, power)| (number * 1024f64.powi(power)) as usize);
    bytes.ok_or_else(|| "expected a size such as 512M or 4G".to_owned())
}

struct KernelTotal<'a> {
    kernel: &'a str,
    calls: usize,
    ms: f64,
}

/// The slowest first.
fn by_kernel(nodes: &[NodeTime]) -> Vec<KernelTotal<'_>> {
    let mut totals: Vec<KernelTotal> = Vec::new();
    for node in nodes {
        match totals.iter_mut().find(|total| total.kernel == node.kernel) {
            Some(total) => {
                total.calls += node.calls;
                total.ms += node.ms;
            }
            None => totals.push(KernelTotal { kernel: &node.kernel, calls: node.calls, ms: node.ms }),
        }
    }
    totals.sort_by(|a, b| b.ms.total_cmp(&a.ms));
    totals
}

/// The slowest nodes, and the total of each kernel.
pub fn profile_tables(nodes: &[NodeTime]) -> String {
    let total: f64 = nodes.iter().map(|node| node.ms).sum();
    let share = |ms: f64| format!("{:.1}%", 100.0 * ms / total.max(f64::MIN_POSITIVE));
    let of_node = |node: &NodeTime| {
        [node.node.clone(), node.kernel.clone(), node.calls.to_string(), format!("{:.3}", node.ms), share(node.ms)]
    };
    let of_kernel = |total: &KernelTotal| {
        [total.kernel.to_owned(), total.calls.to_string(), format!("{:.3}", total.ms), share(total.ms)]
    };
    let mut text =
        table::table(["node", "kernel", "calls", "ms", "share"], nodes.iter().take(SHOWN_NODES).map(of_node));
    if nodes.len() > SHOWN_NODES {
        text += &format!("and {} more, which --format json lists\n", nodes.len() - SHOWN_NODES);
    }
    text + &table::table(["kernel", "calls", "ms", "share"], by_kernel(nodes).iter().map(of_kernel))
}

#[cfg(test)]
mod tests {
    use super::parse_size;

    #[test]
    fn sizes_have_binary_units() {
        assert_eq!(["100", "2K", "1.5MiB", "4 gb"].map(parse_size), [100, 2048, 3 << 19, 4 << 30].map(Ok));
        assert!(["", "-1", "M", "3 parsecs"].iter().all(|text| parse_size(text).is_err()));
    }
}
