//! Answers that are formulas: expressions, equations, points, intervals, lists and matrices.

use regex::Captures;

use super::equivalence::is_equivalent;
use super::markup::plain;
use super::statement::{CLOSING_SENTENCES, Reply, sentences};
use super::syntax::{FUNCTIONS, Node, parse};
use super::{Pattern, pattern};

static MATHEMATICS: Pattern = pattern!(r"(?s)\$\$(.+?)\$\$|\$([^$]+)\$|\\\((.+?)\\\)|\\\[(.+?)\\\]");
static SIGN_OF_FORMULA: Pattern =
    pattern!(r"[\\^=<>≤≥≠±∪∞π+*]|\d ?[a-z(]|\d.*(?:,| and | or )|, *-?\d|\w - \w|-[a-z]\b");
/// Dates, ranges and codes such as `H2O` would parse, and equal things that they are not.
static SIGN_OF_TEXT: Pattern = pattern!(r"^[\d/ -]+$|(?:^|[^\\a-zA-Z])[a-zA-Z]{1,3}\d");
static LONG_NUMBER: Pattern = pattern!(r"(^|[{+*/=¤-] *)([1-9]\d{0,2}(?:,\d{3})+)($|[}+*/.\\a-zπ -])");
static OPENING_WORDS: Pattern = pattern!(r"^(?:[A-Za-z']{2,}[,:]? +)+");
static CLOSING_WORDS: Pattern = pattern!(r"(?: +[a-z]{2,}(?:\^\{?[23]\}?)?)+$");
static ASKS_FOR_ALL: Pattern = pattern!(r"(?i)\b(?:all|solutions|roots|zeros|values|solve|separated by|any order)\b");
static ASKS_FOR_ORDER: Pattern = pattern!(
    r"(?i)\b(?:sort\w*|arrange|rank|respectively|(?:in|de)creasing|(?:a|de)scending|in (?:that |this )?order",
    r"|(?:least|smallest|greatest|largest) to)\b",
);

pub struct Formula {
    node: Node,
    /// Without markup or spaces.
    text: String,
    /// Its own words say that its items have no order, as `and` and `±` do.
    is_unordered: bool,
}

impl Formula {
    /// `None` if the answer is better compared as words.
    pub fn expected(answer: &str) -> Option<Self> {
        let text = plain(answer);
        (SIGN_OF_FORMULA.is_match(&text) && !SIGN_OF_TEXT.is_match(&text)).then(|| Self::parse(&text))?
    }

    fn parse(text: &str) -> Option<Self> {
        let text = text.trim_matches(['.', ' ', '"', '\n']);
        let is_unit = |words: &regex::Match| {
            !words.as_str().split(' ').any(|word| FUNCTIONS.contains(&word) || ["pi", "or", "not"].contains(&word))
                && (words.len() > 3 || super::units::named(words.as_str().trim()).is_some())
        };
        let text = CLOSING_WORDS.find(text).filter(is_unit).map_or(text, |words| &text[..words.start()]);
        let text =
            LONG_NUMBER.replace_all(text, |it: &Captures| format!("{}{}{}", &it[1], it[2].replace(',', ""), &it[3]));
        let node = match (parse(&text, "+")?, text.contains('±')) {
            (node, false) => node,
            (plus, true) => {
                let mut both = items(plus);
                both.extend(Vec::from_iter(items(parse(&text, "-")?).into_iter().filter(|it| !both.contains(it))));
                Node::Set(both)
            }
        };
        let is_unordered = text.contains(" and ") || text.contains(" or ");
        Some(Self { node, text: without_spaces(&text), is_unordered })
    }

    pub fn accepts(&self, given: &Self, question: &str) -> bool {
        let any_order = self.is_unordered || ASKS_FOR_ALL.is_match(question) && !ASKS_FOR_ORDER.is_match(question);
        // "Simplify √8" is not answered by √8.
        let is_expression = matches!(&given.node, Node::Apply(..));
        let repeats_question = is_expression && without_spaces(&plain(question)).contains(&given.text);
        self.node == given.node || !repeats_question && is_equivalent(&self.node, &given.node, any_order)
    }
}

fn without_spaces(text: &str) -> String {
    text.split_whitespace().collect()
}

fn items(node: Node) -> Vec<Node> {
    match node {
        Node::List(items) | Node::Set(items) => items,
        only => vec![only],
    }
}

pub fn read(reply: &Reply) -> Option<(String, Formula)> {
    let whole = |text: &str| Some((text.trim().to_owned(), Formula::parse(&plain(text))?));
    match reply.statements.first() {
        Some(statement) if statement.is_delimited => whole(&statement.text),
        Some(statement) => whole(&statement.text).or_else(|| in_sentence(sentences(&statement.text).next()?)),
        None => whole(&reply.text).or_else(|| {
            let block = MATHEMATICS.find_iter(&reply.text).last().filter(|block| block.as_str().contains('\n'));
            let block = block.filter(|block| !reply.text[block.end()..].contains(['$', '=']));
            block.and_then(|block| whole(block.as_str())).or_else(|| {
                let mut closing = sentences(&reply.text).rev().take(CLOSING_SENTENCES);
                in_sentence(closing.find(|it| MATHEMATICS.is_match(it)).or(sentences(&reply.text).last())?)
            })
        }),
    }
}

/// All that is marked as mathematics at the sentence's end, or else what follows its opening words.
fn in_sentence(sentence: &str) -> Option<(String, Formula)> {
    let marked: Vec<_> = MATHEMATICS.find_iter(sentence).collect();
    let is_joined = |pair: &[regex::Match]| {
        let between = &sentence[pair[0].end()..pair[1].start()];
        between.split_whitespace().any(|word| word == "or") || matches!(between.trim(), "," | "and" | ", and")
    };
    let text = match marked.last() {
        Some(last) => {
            let joined = marked.windows(2).rev().take_while(|pair| is_joined(pair)).count();
            &sentence[marked[marked.len() - 1 - joined].start()..last.end()]
        }
        None => &sentence[OPENING_WORDS.find(sentence).map_or(0, |words| words.end())..],
    };
    let is_denied = sentence.split_once(text).is_some_and(|(before, _)| before.trim_end().ends_with("not"));
    Some((text.to_owned(), Formula::parse(&plain(text)).filter(|_| !is_denied)?))
}
