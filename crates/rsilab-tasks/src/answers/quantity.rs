//! Numbers with units, as far as `numeric` needs them: the same unit, or the same one under another SI prefix.

/// Each with its power of ten.
const PREFIXES: [(&str, i32); 12] = [
    ("", 0),
    ("G", 9),
    ("M", 6),
    ("k", 3),
    ("d", -1),
    ("c", -2),
    ("m", -3),
    ("µ", -6),
    ("μ", -6),
    ("u", -6),
    ("n", -9),
    ("p", -12),
];

/// A prefix on a power, as in `cm2`, would be raised with it, so only these take one.
const UNITS: [&str; 16] = ["g", "m", "s", "L", "J", "V", "A", "W", "Pa", "mol", "M", "Hz", "K", "eV", "N", "cal"];

/// The digits that `text` opens with, and the power of ten that takes them to `unit`; `None` for another kind of unit.
pub fn read_in<'t>(text: &'t str, unit: &str) -> Option<(&'t str, i32)> {
    let digits = text.find(|c: char| !c.is_ascii_digit() && !"+-.eE".contains(c)).unwrap_or(text.len());
    // In `3eV`, the `e` starts the unit.
    let number = text[..digits].trim_end_matches(['e', 'E']);
    let stated = text[number.len()..].trim();
    if stated == unit.trim() {
        return Some((number, 0));
    }
    let ((from, stated_base), (to, base)) = (split_prefix(stated)?, split_prefix(unit.trim())?);
    (stated_base == base).then_some((number, from - to))
}

fn split_prefix(unit: &str) -> Option<(i32, &str)> {
    PREFIXES.iter().find_map(|(prefix, power)| {
        let base = unit.strip_prefix(prefix)?;
        UNITS.contains(&base.split('/').next()?).then_some((*power, base))
    })
}
