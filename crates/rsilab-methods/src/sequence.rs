//! Sequences as strings of bits, and their eight variants of equal energy.

pub fn signs_of(bits: &str) -> Vec<i8> {
    bits.bytes().map(|bit| if bit == b'1' { 1 } else { -1 }).collect()
}

pub fn bits_of(signs: &[i8]) -> String {
    signs.iter().map(|&sign| if sign > 0 { '1' } else { '0' }).collect()
}

pub fn energy_of(bits: &str) -> u64 {
    rsilab_labs::energy(&signs_of(bits))
}

/// Reversed or not, odd places inverted or not, all inverted or not. Characters other than bits stay what they are.
pub fn variants(bits: &str) -> [String; 8] {
    std::array::from_fn(|variant| {
        let reversed = variant & 4 != 0;
        let odd = variant & 2 != 0;
        let all = variant & 1 != 0;
        let character = |place: usize| {
            let bit = bits.as_bytes()[if reversed { bits.len() - 1 - place } else { place }];
            let inverted = all != (odd && place % 2 == 1) && b"01".contains(&bit);
            char::from(bit ^ u8::from(inverted))
        };
        (0..bits.len()).map(character).collect()
    })
}

/// The smallest variant.
pub fn canonical_form(bits: &str) -> String {
    variants(bits).into_iter().min().unwrap_or_default()
}
