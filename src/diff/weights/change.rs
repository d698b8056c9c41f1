//! How one weight changed, and whether that is too far.

use super::Pairing;
use super::permutation::permutation;
use crate::diff::both::Which::{New, Old};
use crate::diff::both::{Both, Which};
use crate::diff::delta::{Delta, delta};
use crate::diff::description::Record;
use crate::diff::values::between_listings;
use crate::diff::{Category, Change, Kind, Policy};
use crate::error::Result;
use crate::inspect::stats::{Number, Stats, stats};
use crate::tensor::{FloatFormat, Tensor};

const OPTIMIZER_STATE: &str = "optimizer state changed";
/// The values of a constant with no more elements are shown. So are those of any weight in which very few differ.
const SMALL_CONSTANT: usize = 64;
const FEW_DIFFERING: u64 = 4;
/// The elements of a larger weight are not turned into text.
const MOST_LISTED: usize = 1 << 16;

/// What a policy's limit on drift says of a change.
pub struct Judged {
    pub change: Change,
    /// Whether a limit applies, and there are no values to hold it to.
    pub is_unmeasured: bool,
}

impl Pairing<'_> {
    fn tensor(&self, side: Which, weight: usize) -> Result<Option<Tensor>> {
        self.sides[side].weights.get(weight).map_or(Ok(None), |weight| weight.tensor())
    }

    fn stats(&self, side: Which, weight: usize) -> Result<Option<Stats>> {
        Ok(self.tensor(side, weight)?.as_ref().map(stats).or(self.sides[side].records[weight].stats.clone()))
    }

    pub(super) fn added(&self, weight: usize, policy: &Policy) -> Result<Judged> {
        let record = &self.sides.new.records[weight];
        let mut change = about(record, Kind::Added, record.type_text());
        let counts =
            nonfinite_counts(Both { old: &Stats::default(), new: &self.stats(New, weight)?.unwrap_or_default() });
        change.gains_nonfinite = !counts.is_empty();
        change.detail = [change.detail].into_iter().chain(counts).collect::<Vec<_>>().join(", ");
        Ok(judged(change, Some(0.0), policy))
    }

    /// `None` if the two are the same, as far as the policy cares.
    pub(super) fn changed(&self, pair: Both<usize>, policy: &Policy) -> Result<Option<Judged>> {
        let records = Both::from_fn(|side| &self.sides[side].records[pair[side]]);
        let Both { old, new } = records;
        let mut change = about(new, Kind::Changed, String::new());
        let mut findings = Vec::new();
        let mut drift = Some(0.0);
        if (&old.dtype, &old.shape) != (&new.dtype, &new.shape) {
            change.kind = if old.shape == new.shape { Kind::Retyped } else { Kind::Reshaped };
            findings.push(format!("{} → {}", old.type_text(), new.type_text()));
        }
        if old.content() != new.content() {
            drift = self.compare_values(pair, policy, &mut change, &mut findings)?;
        }
        if self.is_renamed(pair) {
            change.kind = if findings.is_empty() { Kind::Renamed } else { change.kind };
            findings.push(format!("key {} → {}", old.key, new.key));
        }
        let is_tolerated = findings.is_empty();
        if is_tolerated {
            findings.extend(drift.map(|drift| format!("relative {}", Number(drift))));
        }
        let judged = judged(Change { detail: findings.join("; "), ..change }, drift, policy);
        Ok((!is_tolerated || judged.change.is_over_limit).then_some(judged))
    }

    /// Gives the drift: the relative change, or infinity for what has none. `None` if it is not known.
    fn compare_values(
        &self,
        pair: Both<usize>,
        policy: &Policy,
        change: &mut Change,
        findings: &mut Vec<String>,
    ) -> Result<Option<f64>> {
        let records = Both::from_fn(|side| &self.sides[side].records[pair[side]]);
        let elements = || -> Result<_> {
            let listings = Both::from_fn(|side| self.sides[side].elements_of(pair[side])).collect()?;
            Ok(listings.transpose().and_then(|listings| between_listings(listings.as_ref())))
        };
        if records.any(|record| record.has_strings()) {
            findings.push(elements()?.unwrap_or("other strings".into()));
            return Ok(Some(0.0));
        }
        let is_small_constant = !records.any(|record| !record.constant || record.elements() > SMALL_CONSTANT);
        let tensors = Both { old: self.tensor(Old, pair.old)?, new: self.tensor(New, pair.new)? }.transpose();
        let (rtol, atol) = (policy.for_weights().rtol.unwrap_or(0.0), policy.for_weights().atol.unwrap_or(0.0));
        let Some((tensors, delta)) =
            tensors.and_then(|own| delta(&own.old, &own.new, rtol, atol).map(|delta| (own, delta)))
        else {
            let statistics = Both::from_fn(|side| self.stats(side, pair[side])).collect()?.transpose();
            let is_reshaped = change.kind == Kind::Reshaped;
            let values = if is_small_constant { elements()? } else { None };
            let mut parts = Vec::from_iter(values.or((!is_reshaped).then(|| "other values".into())));
            if let Some(statistics) = statistics {
                let Both { old, new } = &statistics;
                change.gains_nonfinite = new.nans > old.nans || new.infinities > old.infinities;
                parts.extend(nonfinite_counts(statistics.as_ref()));
                parts.extend(moments(statistics.as_ref()).into_iter().filter(|_| !is_reshaped && !is_small_constant));
            }
            findings.extend((!parts.is_empty()).then(|| parts.join(", ")));
            return Ok(is_reshaped.then_some(f64::INFINITY));
        };
        change.gains_nonfinite = delta.new_nans + delta.new_infinities > 0;
        if delta.differing > 0 {
            findings.push(delta.to_string());
            let is_worth_listing =
                is_small_constant || delta.differing <= FEW_DIFFERING || tensors.new.dtype().is_integer();
            let moved = if delta.keeps_norm && !is_small_constant { permutation(tensors.as_ref()) } else { None };
            if moved.is_none()
                && is_worth_listing
                && change.kind != Kind::Retyped
                && records.new.elements() <= MOST_LISTED
            {
                findings.extend(elements()?);
            }
            findings.extend(moved.clone());
            change.cause = change.cause.take().or(moved);
        } else if change.kind == Kind::Changed && rtol + atol == 0.0 {
            findings.push("equal numbers with other bits: the sign of a zero, or the payload of a NaN".into());
            findings.extend(if records.new.elements() <= MOST_LISTED { elements()? } else { None });
        }
        if change.kind == Kind::Retyped && is_only_rounded(tensors.as_ref(), &delta) {
            change.cause = change.cause.take().or(Some(format!("weights became {}", records.new.dtype)));
        }
        let drift = if delta.differs_in_nonfinite { f64::INFINITY } else { delta.relative_change.0 };
        change.delta = Some(delta);
        Ok(Some(drift))
    }
}

pub fn about(record: &Record, kind: Kind, detail: String) -> Change {
    Change {
        key: Some(record.key.clone()),
        is_models_own: !record.optimizer,
        cause: record.optimizer.then(|| OPTIMIZER_STATE.into()),
        ..Change::new(Category::Weights, kind, &record.name, detail)
    }
}

fn judged(mut change: Change, drift: Option<f64>, policy: &Policy) -> Judged {
    let most = policy.most_drift(&change);
    let drift = if change.gains_nonfinite { Some(f64::INFINITY) } else { drift };
    if let Some((drift, most)) = drift.zip(most)
        && (drift > most || drift.is_nan())
    {
        change.is_over_limit = true;
        change.detail += &format!("; over the limit of {most}");
    }
    // These must not be hidden among others.
    if change.is_over_limit || change.gains_nonfinite {
        change.cause = None;
    }
    Judged { change, is_unmeasured: most.is_some() && drift.is_none() }
}

/// Whether the change is no more than that of a cast between the two types.
fn is_only_rounded(tensors: Both<&Tensor>, delta: &Delta) -> bool {
    let floats = [tensors.old.dtype(), tensors.new.dtype()].into_iter().filter(|dtype| dtype.is_float());
    delta.relative_change.0 <= floats.map(|dtype| FloatFormat::of(dtype).epsilon()).fold(0.0, f64::max)
}

/// Those that differ.
fn nonfinite_counts(Both { old, new }: Both<&Stats>) -> Vec<String> {
    let counts = [("NaN", old.nans, new.nans), ("infinite", old.infinities, new.infinities)];
    counts.iter().filter(|(_, old, new)| old != new).map(|(what, old, new)| format!("{what} {old} → {new}")).collect()
}

/// Those that differ as they are shown.
fn moments(Both { old, new }: Both<&Stats>) -> Vec<String> {
    let shown = |(what, old, new): (&str, Option<Number>, Option<Number>)| {
        let [old, new] = [old?, new?].map(|number| number.to_string());
        (old != new).then(|| format!("{what} {old} → {new}"))
    };
    [("mean", old.mean, new.mean), ("std", old.std, new.std)].into_iter().filter_map(shown).collect()
}
