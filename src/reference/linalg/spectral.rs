//! Hermitian eigenproblems and the singular value decomposition, by Jacobi rotations.
//!
//! A vector is only defined up to its sign or phase, which may differ from LAPACK's.

use num_complex::Complex64 as C;

use super::factor::{householder_product, qr};
use super::matrix::Matrix;

/// Convergence is quadratic, so finite input needs far fewer.
const MOST_SWEEPS: usize = 60;

/// The unitary map of two columns that makes the Hermitian `[[a, g], [g*, b]]` diagonal.
struct Rotation {
    cosine: f64,
    sine: C,
}

impl Rotation {
    fn new(a: f64, b: f64, g: C) -> Self {
        let ratio = (b - a) / (2.0 * g.norm());
        let tangent = ratio.signum() / (ratio.abs() + ratio.hypot(1.0));
        let cosine = 1.0 / tangent.hypot(1.0);
        Self { cosine, sine: g / g.norm() * tangent * cosine }
    }

    fn apply_to_columns(&self, matrix: &mut Matrix, p: usize, q: usize) {
        for row in 0..matrix.rows {
            let x = matrix[(row, p)];
            let y = matrix[(row, q)];
            matrix[(row, p)] = x * self.cosine - y * self.sine.conj();
            matrix[(row, q)] = x * self.sine + y * self.cosine;
        }
    }

    fn apply_adjoint_to_rows(&self, matrix: &mut Matrix, p: usize, q: usize) {
        for column in 0..matrix.columns {
            let x = matrix[(p, column)];
            let y = matrix[(q, column)];
            matrix[(p, column)] = x * self.cosine - y * self.sine;
            matrix[(q, column)] = x * self.sine.conj() + y * self.cosine;
        }
    }
}

/// Calls `rotate` on every pair until it has nothing left to do.
fn sweep(order: usize, mut rotate: impl FnMut(usize, usize) -> bool) {
    for _ in 0..MOST_SWEEPS {
        let pairs = (0..order).flat_map(|p| (p + 1..order).map(move |q| (p, q)));
        if pairs.filter(|&(p, q)| rotate(p, q)).count() == 0 {
            return;
        }
    }
}

/// The eigenvalues in ascending order, and the eigenvectors as columns. Reads one triangle only.
pub fn eigh(a: &Matrix, lower: bool) -> Option<(Vec<f64>, Matrix)> {
    let order = a.rows;
    let mut a = Matrix::from_fn(order, order, |row, column| match row.cmp(&column) {
        std::cmp::Ordering::Equal => a[(row, row)].re.into(),
        side if side.is_gt() == lower => a[(row, column)],
        _ => a[(column, row)].conj(),
    });
    if !a.data.iter().all(|value| value.is_finite()) {
        return None;
    }
    let negligible = a.data.iter().fold(0.0, |largest, value| value.norm().max(largest)) * f64::EPSILON / 4.0;
    let mut vectors = Matrix::identity(order, order);
    sweep(order, |p, q| {
        let is_needed = a[(p, q)].norm() > negligible;
        if is_needed {
            let rotation = Rotation::new(a[(p, p)].re, a[(q, q)].re, a[(p, q)]);
            rotation.apply_to_columns(&mut a, p, q);
            rotation.apply_adjoint_to_rows(&mut a, p, q);
            rotation.apply_to_columns(&mut vectors, p, q);
            a[(p, q)] = C::ZERO;
            a[(q, p)] = C::ZERO;
        }
        is_needed
    });
    let mut ascending: Vec<usize> = (0..order).collect();
    ascending.sort_by(|&p, &q| a[(p, p)].re.total_cmp(&a[(q, q)].re));
    Some((ascending.iter().map(|&index| a[(index, index)].re).collect(), vectors.with_columns(&ascending)))
}

/// `U`, the singular values in descending order, and `V`. With `full`, both matrices are square.
pub fn svd(a: &Matrix, full: bool) -> Option<(Matrix, Vec<f64>, Matrix)> {
    if a.rows < a.columns {
        return svd(&a.adjoint(), full).map(|(v, values, u)| (u, values, v));
    }
    if !a.data.iter().all(|value| value.is_finite()) {
        return None;
    }
    // Scaling keeps the squares below from overflowing.
    let scale = a.data.iter().fold(f64::MIN_POSITIVE, |largest, value| value.norm().max(largest));
    let mut scaled = Matrix::from_fn(a.rows, a.columns, |row, column| a[(row, column)] / scale);
    let mut v = Matrix::identity(a.columns, a.columns);
    sweep(a.columns, |p, q| {
        let first = scaled.inner(p, p).re;
        let second = scaled.inner(q, q).re;
        let overlap = scaled.inner(p, q);
        let is_needed = overlap.norm() > (4.0 * f64::EPSILON * (first * second).sqrt()).max(f64::MIN_POSITIVE);
        if is_needed {
            let rotation = Rotation::new(first, second, overlap);
            rotation.apply_to_columns(&mut scaled, p, q);
            rotation.apply_to_columns(&mut v, p, q);
        }
        is_needed
    });
    let norms: Vec<f64> = (0..a.columns).map(|column| scaled.inner(column, column).re.sqrt()).collect();
    let mut descending: Vec<usize> = (0..a.columns).collect();
    descending.sort_by(|&p, &q| norms[q].total_cmp(&norms[p]));
    // The columns are now orthogonal, so QR normalises them, and completes the basis where they vanish.
    let (packed, taus) = qr(&scaled.with_columns(&descending));
    let q = householder_product(&packed, &taus, if full { a.rows } else { a.columns });
    let is_flipped = |column: usize| column < a.columns && packed[(column, column)].re < 0.0;
    let u = Matrix::from_fn(
        q.rows,
        q.columns,
        |row, column| if is_flipped(column) { -q[(row, column)] } else { q[(row, column)] },
    );
    Some((u, descending.iter().map(|&column| norms[column] * scale).collect(), v.with_columns(&descending)))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The largest difference between `u diag(values) v*` and `a`.
    fn residual(a: &Matrix, u: &Matrix, values: &[f64], v: &Matrix) -> f64 {
        let term = |row, column| (0..values.len()).map(|k| u[(row, k)] * values[k] * v[(column, k)].conj()).sum::<C>();
        let difference = Matrix::from_fn(a.rows, a.columns, |row, column| term(row, column) - a[(row, column)]);
        difference.data.iter().fold(0.0, |largest, value| value.norm().max(largest))
    }

    #[test]
    fn a_hermitian_matrix_is_rebuilt_from_its_eigenvectors() {
        let a = Matrix { rows: 2, columns: 2, data: vec![2.0.into(), C::I, -C::I, 2.0.into()] };
        let (values, vectors) = eigh(&a, true).unwrap();
        assert!((values[0] - 1.0).abs() < 1e-14 && (values[1] - 3.0).abs() < 1e-14, "{values:?}");
        assert!(residual(&a, &vectors, &values, &vectors) < 1e-14);
    }

    #[test]
    fn a_rank_deficient_matrix_still_gets_unitary_factors() {
        let a = Matrix::from_fn(3, 5, |row, column| C::new((row + column) as f64, row as f64));
        let (u, values, v) = svd(&a, true).unwrap();
        assert!(values[1] > 0.1 && values[2] < 1e-13, "{values:?}");
        assert!(residual(&a, &u, &values, &v) < 1e-13);
        assert!(residual(&Matrix::identity(5, 5), &v, &[1.0; 5], &v) < 1e-14);
    }
}
