//! The real numbers that eight bits stand for.

/// The integer `level` stands for `(level - zero_point) * scale`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grid {
    pub scale: f32,
    pub zero_point: i8,
    pub least: i8,
    pub most: i8,
}

impl Grid {
    /// The steps between the least and the greatest `i8`.
    pub const STEPS: f64 = 255.0;

    /// Covers this range and zero, which padding and ReLU need exactly. `None` if that leaves no usable step.
    pub fn covering(min: f64, max: f64) -> Option<Self> {
        let low = min.min(0.0);
        let scale = ((max.max(0.0) - low) / Self::STEPS) as f32;
        let zero_point = (f64::from(i8::MIN) - low / f64::from(scale)).round() as i8;
        scale.is_normal().then_some(Self { scale, zero_point, least: i8::MIN, most: i8::MAX })
    }

    /// Reaches this far on both sides of level zero. Compilers flush subnormal scales, so those round all to zero.
    pub fn symmetric(magnitude: f32) -> Self {
        let scale = magnitude / f32::from(i8::MAX);
        Self { scale: if scale.is_normal() { scale } else { 1.0 }, zero_point: 0, least: -i8::MAX, most: i8::MAX }
    }

    pub fn level(self, value: f32) -> i8 {
        ((value / self.scale).round_ties_even() + f32::from(self.zero_point)).clamp(self.least.into(), self.most.into())
            as i8
    }

    pub fn value(self, level: i8) -> f32 {
        (f32::from(level) - f32::from(self.zero_point)) * self.scale
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_is_widened_to_zero() {
        let grid = Grid::covering(10.0, 510.0).unwrap();
        assert_eq!((grid.scale, grid.zero_point), (2.0, -128));
        assert_eq!([0.0, 5.0, 7.0, 9999.0].map(|value| grid.level(value)), [-128, -126, -124, 127]);
        assert_eq!(Grid::covering(-55.0, 200.0).unwrap().zero_point, -73);
        assert_eq!(Grid::covering(0.0, 1e-40), None);
    }
}
