//! The energies of all sequences that a few toggles reach.
//!
//! Write each toggle as a variable of ±1. A correlation is then a polynomial of degree 2 in those variables, and the
//! energy one of degree 4, so one Walsh–Hadamard transform of its coefficients gives every value.

pub const MAX_TOGGLES: usize = 16;

/// `toggles[i]` is the number of the toggle that flips sign `i`, if any, and is below `count`. Entry `m` of the answer
/// is the energy with the toggles of `m`'s set bits applied.
///
/// # Panics
/// If `count` is above [`MAX_TOGGLES`], or the slices differ in length.
pub fn subspace_energies(signs: &[i8], toggles: &[Option<u8>], count: usize) -> Vec<u64> {
    assert!(count <= MAX_TOGGLES && signs.len() == toggles.len());
    let monomials: Vec<usize> = toggles.iter().map(|toggle| toggle.map_or(0, |number| 1 << number)).collect();
    let toggled: Vec<usize> = (0..signs.len()).filter(|&index| monomials[index] != 0).collect();
    let fixed: Vec<i8> = signs.iter().zip(toggles).map(|(&sign, toggle)| sign * i8::from(toggle.is_none())).collect();

    let mut coefficients = vec![0_i64; 1 << count];
    let mut terms: Vec<(usize, i64)> = Vec::new();
    for lag in 1..signs.len() {
        let constant: i32 = fixed.iter().zip(&fixed[lag..]).map(|(a, b)| i32::from(a * b)).sum();
        terms.clear();
        terms.push((0, constant.into()));
        for &index in &toggled {
            // A pair of two toggled signs is taken once, from its left end.
            let left = index.checked_sub(lag).filter(|&left| monomials[left] == 0);
            let right = Some(index + lag).filter(|&right| right < signs.len());
            for other in left.into_iter().chain(right) {
                add(&mut terms, monomials[index] ^ monomials[other], (signs[index] * signs[other]).into());
            }
        }
        for &(first, a) in &terms {
            for &(second, b) in &terms {
                coefficients[first ^ second] += a * b;
            }
        }
    }
    transform(&mut coefficients);
    coefficients.into_iter().map(i64::unsigned_abs).collect()
}

fn add(terms: &mut Vec<(usize, i64)>, monomial: usize, coefficient: i64) {
    match terms.iter_mut().find(|term| term.0 == monomial) {
        Some(term) => term.1 += coefficient,
        None => terms.push((monomial, coefficient)),
    }
}

fn transform(values: &mut [i64]) {
    for half in (0..values.len().ilog2()).map(|level| 1 << level) {
        for block in values.chunks_exact_mut(2 * half) {
            let (low, high) = block.split_at_mut(half);
            for (a, b) in low.iter_mut().zip(high) {
                (*a, *b) = (*a + *b, *a - *b);
            }
        }
    }
}
