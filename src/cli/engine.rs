//! The flags that choose and bound the engine, and the report of where a run spent its time.

use std::num::NonZero;

use indicatif::ProgressBar;

use super::render;
use crate::error::Result;
use crate::fast::{self, NodeTime};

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
    threads: Option<NonZero<usize>>,
    /// Refuse a run whose tensors need more memory than this, such as 512M or 4G; mapped weights do not count
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    max_memory: Option<usize>,
    /// Report the time that each node takes
    #[arg(long)]
    pub profile: bool,
}

impl EngineFlags {
    /// Makes the calling thread one of the workers, so that it computes rather than waits.
    pub fn start_threads(&self) -> Result<()> {
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        let threads = self.threads.map_or(cores, |threads| threads.get().min(crate::limits::MAX_THREADS));
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads);
        // As the only worker it could not serve the processes of `run_parallel` while it waits for them.
        let pool = if threads > 1 { pool.use_current_thread() } else { pool };
        pool.build_global().map_err(|error| error!(Usage, "cannot start {threads} threads: {error}"))
    }

    /// The run will show its steps on `bar`.
    pub fn options(&self, bar: &ProgressBar) -> Result<fast::Options> {
        let reference_only = self.engine == Engine::Reference;
        if self.profile && reference_only {
            return Err(error!(Usage, "only the fast engine has a profile").hint("drop --engine reference"));
        }
        let bar = bar.clone();
        let progress: fast::Progress = Box::new(move |done, steps| {
            if done == 0 {
                bar.set_length(steps as u64);
            }
            bar.set_position(done as u64);
        });
        Ok(fast::Options {
            reference_only,
            max_memory: self.max_memory,
            profile: self.profile,
            progress: Some(progress),
        })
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

/// The slowest nodes, and the total of each kernel.
pub fn profile_tables(nodes: &[NodeTime]) -> String {
    let total: f64 = nodes.iter().map(|node| node.ms).sum();
    let share = |ms: f64| format!("{:.1}%", 100.0 * ms / total.max(f64::MIN_POSITIVE));
    let mut kernels: Vec<(&str, usize, f64)> = Vec::new();
    for node in nodes {
        match kernels.iter_mut().find(|(kernel, ..)| *kernel == node.kernel) {
            Some((_, calls, ms)) => (*calls, *ms) = (*calls + node.calls, *ms + node.ms),
            None => kernels.push((&node.kernel, node.calls, node.ms)),
        }
    }
    kernels.sort_by(|a, b| b.2.total_cmp(&a.2));
    let of_node = |node: &NodeTime| {
        [node.node.clone(), node.kernel.clone(), node.calls.to_string(), format!("{:.3}", node.ms), share(node.ms)]
    };
    let of_kernel = |&(kernel, calls, ms): &(&str, usize, f64)| {
        [kernel.to_owned(), calls.to_string(), format!("{ms:.3}"), share(ms)]
    };
    let mut text =
        render::table(["node", "kernel", "calls", "ms", "share"], nodes.iter().take(SHOWN_NODES).map(of_node));
    if nodes.len() > SHOWN_NODES {
        text += &format!("and {} more, which --format json lists\n", nodes.len() - SHOWN_NODES);
    }
    text + &render::table(["kernel", "calls", "ms", "share"], kernels.iter().map(of_kernel))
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
