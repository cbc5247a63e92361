//! One energy from scratch.

/// Any negative value counts as −1, and any other as +1.
pub fn energy(signs: &[i8]) -> u64 {
    let mut words = vec![0_u64; signs.len() / 64 + 2];
    for (index, &sign) in signs.iter().enumerate() {
        words[index / 64] |= u64::from(sign < 0) << (index % 64);
    }
    (1..signs.len()).map(|lag| correlation(&words, signs.len(), lag).unsigned_abs().pow(2)).sum()
}

/// Pairs that agree, less pairs that differ.
fn correlation(words: &[u64], length: usize, lag: usize) -> i64 {
    let pairs = length - lag;
    let differing = |word: usize| {
        let at = word + lag / 64;
        words[word] ^ ((u128::from(words[at + 1]) << 64 | u128::from(words[at])) >> (lag % 64)) as u64
    };
    let whole: u32 = (0..pairs / 64).map(|word| differing(word).count_ones()).sum();
    let rest = (differing(pairs / 64) & ((1 << (pairs % 64)) - 1)).count_ones();
    pairs as i64 - 2 * i64::from(whole + rest)
}

/// N² / 2E, which is higher for better sequences and comparable across lengths.
pub fn merit_factor(length: usize, energy: u64) -> f64 {
    (length as f64).powi(2) / (2.0 * energy as f64)
}
