//! The words after a number that change its value, or say what it measures.

use super::{Pattern, pattern};

/// Each line is one unit. Any other word is taken for the thing that is counted, and passed over.
const UNITS: &str = "\
¤ dollar usd\n€ euro eur\n£ gbp\n¥ yen\n₹ rupee rs\n¢ cent\n° degree deg\nrad radian\n\
mm millimeter millimetre\ncm centimeter centimetre\nm meter metre\nkm kilometer kilometre\ninch inche\nft foot feet\n\
yd yard\nmi mile\nmg milligram\ng gram gm\nkg kilogram\nlb pound\noz ounce\nton tonne\nml milliliter millilitre\n\
l liter litre\ngal gallon\nms millisecond\ns sec second\nmin minute\nh hr hour\nday\nweek\nmonth\nyr year\n\
j joule\nkj kilojoule\nw watt\nkw kilowatt\nv volt\nhz hertz\nkhz\nmhz\nghz\nkb\nmb\ngb\nbc bce\nad ce";

static SCALE: Pattern =
    pattern!(r"(?i)^\s*(?:(hundred|thousand|million|billion|trillion|dozen|mn|bn)s?\b|([千万萬亿億]))");
static MONEY_SCALE: Pattern = pattern!(r"(?i)^ ?([kmb])\b");
static TEMPERATURE: Pattern =
    pattern!(r"(?i)^\s*(?:(?:°|deg(?:rees?)?) ?([cf])(?:elsius|ahrenheit)?|(c)elsius|(f)ahrenheit)\b");
static ASKED: Pattern = pattern!(r"(?i)\bhow many (?:(?:more|fewer|total|square|cubic) )*(\w+s|feet)\b");
static PERCENT: Pattern = pattern!(r"(?i)^\s*(?:%|per ?cent(?:age)?\b|pct\b)");
static UNIT: Pattern =
    pattern!(r"(?i)^\s*\(?(?:(square|sq\.?|cubic)\s+)?([a-z]+|[¤€£¥₹¢°])(?:\s*\^\s*\{?([23])\}?|\s+(squared|cubed))?");

#[derive(Clone, Debug, PartialEq)]
pub enum Unit {
    /// With its power.
    Measure(&'static str, u8),
    /// The subscript of a number in another base.
    Base(String),
    /// The first letter of its scale.
    Temperature(String),
}

/// Either may leave its unit out, unless that puts a year before the common era.
pub fn agree(a: Option<&Unit>, b: Option<&Unit>) -> bool {
    match (a, b) {
        (Some(Unit::Temperature(_)), Some(Unit::Measure(name, _)))
        | (Some(Unit::Measure(name, _)), Some(Unit::Temperature(_))) => Some(*name) == named("degree"),
        (Some(a), Some(b)) => a == b,
        (Some(Unit::Measure(name, _)), None) | (None, Some(Unit::Measure(name, _))) => Some(*name) != named("bc"),
        _ => true,
    }
}

/// Whether the question asks how many of one unit, and this is another. Pounds may be money or weight.
pub fn is_other_than_asked(unit: Option<&Unit>, question: &str) -> bool {
    let Some(Unit::Measure(given, _)) = unit else { return false };
    let [asked] = &Vec::from_iter(ASKED.captures_iter(question))[..] else { return false };
    Some(*given) != named("gbp") && named(&asked[1]).is_some_and(|asked| asked != *given)
}

pub fn named(word: &str) -> Option<&'static str> {
    let word = word.to_lowercase();
    let line_with = |word: &str| UNITS.lines().find(|line| line.split(' ').any(|name| name == word));
    line_with(&word).or_else(|| line_with(word.strip_suffix('s')?))
}

/// The factor that the text starts with, and its length. After money, `M` is no metre.
pub fn scale(text: &str, is_money: bool) -> Option<(u64, usize)> {
    let found = SCALE.captures(text).or_else(|| MONEY_SCALE.captures(text).filter(|_| is_money))?;
    let factor = match &*found.get(1).or(found.get(2))?.as_str().to_lowercase() {
        "dozen" => 12,
        "hundred" => 100,
        "thousand" | "k" | "千" => 1_000,
        "万" | "萬" => 10_000,
        "million" | "mn" | "m" => 1_000_000,
        "亿" | "億" => 100_000_000,
        "billion" | "bn" | "b" => 1_000_000_000,
        _ => 1_000_000_000_000,
    };
    Some((factor, found[0].len()))
}

/// The length of the percent sign or word that the text starts with.
pub fn percent(text: &str) -> Option<usize> {
    PERCENT.find(text).map(|found| found.len())
}

/// The unit that the text starts with, and its length.
pub fn measure(text: &str) -> Option<(Unit, usize)> {
    if let Some((whole, [scale])) = TEMPERATURE.captures(text).map(|found| found.extract()) {
        return Some((Unit::Temperature(scale.to_lowercase()), whole.len()));
    }
    let found = UNIT.captures(text)?;
    let raised = [1, 3, 4].into_iter().find_map(|group| found.get(group));
    let power = raised.map_or(1, |word| if word.as_str().starts_with(['3', 'c', 'C']) { 3 } else { 2 });
    Some((Unit::Measure(named(&found[2])?, power), found[0].len()))
}
