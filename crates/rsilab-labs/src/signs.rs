//! Sequences as text.

pub const MIN_LENGTH: usize = 2;
pub const MAX_LENGTH: usize = 4096;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SignsError {
    #[error("character {position} of the sequence is {found:?}; write a sequence with + and - only, such as +++-+")]
    Character { position: usize, found: char },
    #[error("a sequence has {MIN_LENGTH} to {MAX_LENGTH} signs, not {0}")]
    Length(usize),
}

/// Reads `+` and `-`. The typographic minus, as copied from a paper, is taken too, and white space is skipped.
pub fn parse_signs(text: &str) -> Result<Vec<i8>, SignsError> {
    let mut signs = Vec::new();
    for (index, character) in text.chars().enumerate() {
        match character {
            '+' => signs.push(1),
            '-' | '−' => signs.push(-1),
            _ if character.is_whitespace() => {}
            found => return Err(SignsError::Character { position: index + 1, found }),
        }
    }
    if (MIN_LENGTH..=MAX_LENGTH).contains(&signs.len()) { Ok(signs) } else { Err(SignsError::Length(signs.len())) }
}

pub fn format_signs(signs: &[i8]) -> String {
    signs.iter().map(|&sign| if sign < 0 { '-' } else { '+' }).collect()
}

/// Whether the length is odd and `s[n+i] = (−1)^i · s[n−i]` about the centre n. Every odd lag then has no correlation.
pub fn is_skew_symmetric(signs: &[i8]) -> bool {
    let centre = signs.len() / 2;
    signs.len() % 2 == 1 && (1..=centre).all(|i| signs[centre + i] == skew_factor(i) * signs[centre - i])
}

pub(crate) fn skew_factor(distance_from_centre: usize) -> i8 {
    [1, -1][distance_from_centre % 2]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_signs_and_names_the_first_fault() {
        assert_eq!(parse_signs("-+ −+\n"), Ok(vec![-1, 1, -1, 1]));
        assert_eq!(format_signs(&[-1, 1]), "-+");
        assert_eq!(parse_signs("++0"), Err(SignsError::Character { position: 3, found: '0' }));
        assert_eq!(parse_signs("+"), Err(SignsError::Length(1)));
        assert_eq!(parse_signs(&"+".repeat(4097)), Err(SignsError::Length(4097)));
    }

    #[test]
    fn a_mutated_sequence_is_written_back_or_its_fault_is_where_it_is_said_to_be() {
        rsilab_record::fuzz::texts(&["+++++--++-+-+", "+− -\n+"], &["+", "-", "−", "–"], 1000, |text| {
            let signs = text.replace(char::is_whitespace, "").replace('−', "-");
            let read = parse_signs(text);
            match &read {
                Ok(read) => assert_eq!(format_signs(read), signs),
                Err(SignsError::Length(length)) => assert_eq!(*length, signs.len()),
                Err(SignsError::Character { position, found }) => {
                    assert_eq!(text.chars().nth(position - 1), Some(*found))
                }
            }
            read.is_ok()
        });
    }
}
