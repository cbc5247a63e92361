//! Numbers with units, as far as a checker needs them: the same unit, or the same one under another SI prefix.

const PREFIXES: [(&str, f64); 12] = [
    ("", 1.0),
    ("G", 1e9),
    ("M", 1e6),
    ("k", 1e3),
    ("d", 1e-1),
    ("c", 1e-2),
    ("m", 1e-3),
    ("µ", 1e-6),
    ("μ", 1e-6),
    ("u", 1e-6),
    ("n", 1e-9),
    ("p", 1e-12),
];

/// A prefix on a power, as in `cm2`, would be raised with it, so only these take one.
const UNITS: [&str; 16] = ["g", "m", "s", "L", "J", "V", "A", "W", "Pa", "mol", "M", "Hz", "K", "eV", "N", "cal"];

/// The number that `text` states, converted to `unit`; `None` if it states none, or not in that kind of unit.
pub fn read_in(text: &str, unit: &str) -> Option<f64> {
    let digits = text.find(|c: char| !c.is_ascii_digit() && !"+-.eE".contains(c)).unwrap_or(text.len());
    // In `3eV`, the `e` starts the unit.
    let digits = text[..digits].trim_end_matches(['e', 'E']).len();
    let (number, stated) = (text[..digits].parse::<f64>().ok()?, text[digits..].trim());
    if stated == unit.trim() {
        return Some(number);
    }
    let ((from, stated_base), (to, base)) = (split_prefix(stated)?, split_prefix(unit.trim())?);
    (stated_base == base).then_some(number * from / to)
}

fn split_prefix(unit: &str) -> Option<(f64, &str)> {
    PREFIXES.iter().find_map(|(prefix, scale)| {
        let base = unit.strip_prefix(prefix)?;
        UNITS.contains(&base.split('/').next()?).then_some((*scale, base))
    })
}
