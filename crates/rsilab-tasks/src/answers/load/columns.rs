//! Which column holds what: by the user's word, or else by the names that published sets use.

use rsilab_input::Error;
use rsilab_input::table::{Table, is_unnamed};
use rsilab_input::wording::{self, folded, quoted, some_of};

use super::cell;
use crate::answers::lenient::{Pattern, pattern};
use crate::answers::{AnswersSource, CheckerName};

/// Each is a rank of names. The first rank that has a column decides, and two columns of one rank are ambiguous.
const QUESTION: &[&str] = &[
    "question",
    "problem prompt query input instruction stem questionstem questiontext problemstatement messages q",
    "text sentence goal ctx",
];
const ANSWER: &[&str] = &[
    "answer",
    "answers finalanswer answerkey correctanswer correctanswers acceptedanswers goldanswer goldanswers goldenanswers \
     referenceanswer expectedanswer",
    "target targets label gold groundtruth expected expectedoutput reference references ideal correct key cop \
     correctoption correctchoice correctanswernum answerindex answeridx answerletter",
    "solution output response completion",
];
const ID: &[&str] = &["id", "uid uuid uniqueid questionid qid itemid taskid problemid recordid"];
const LISTED_CHOICES: &[&str] = &["choices options answerchoices answeroptions endings mc1targets targetscores"];
const CONTEXT: &str = "context passage paragraph article body story narrative premise florespassage";
const ALIASES: &str = "aliases answeraliases alternatives alternativeanswers acceptableanswers acceptedanswers";
const ROW_NUMBERS: &str = "idx index indexlevel0";
const STRICT: [&str; 4] = ["checker", "absolute_tolerance", "relative_tolerance", "unit"];

static OPTION: Pattern = pattern!(
    r"^(?:(?:option|choice|opt|op|answer|ans)?([a-z])|(?:option|choice|opt|sol|ending|(?:mc)?answer|ans)(\d+))$"
);
static DISTRACTOR: Pattern = pattern!(r"^(?:incorrectanswer|wronganswer|distractor)\d+$");

pub struct Columns {
    pub question: usize,
    pub context: Vec<usize>,
    pub choices: ChoiceColumns,
    /// Empty if the choices say which is right, or a scorer needs no answer.
    pub answers: Vec<usize>,
    pub id: Option<usize>,
    pub family: Option<usize>,
    /// As in [`STRICT`].
    pub strict: [Option<usize>; 4],
    /// The column of units, where it is one of the others and asks for no strict checker.
    pub unit: Option<usize>,
    pub others: Vec<usize>,
}

pub enum ChoiceColumns {
    None,
    /// One cell has all options.
    Listed(usize),
    Separate(Vec<usize>),
    /// The wrong options. The answer's column has the right one.
    Distractors(Vec<usize>),
}

impl ChoiceColumns {
    pub fn all(&self) -> &[usize] {
        match self {
            Self::None => &[],
            Self::Listed(column) => std::slice::from_ref(column),
            Self::Separate(columns) | Self::Distractors(columns) => columns,
        }
    }
}

/// `answerKey`, `answer_key` and `Answer key` are one name.
pub fn squeezed(name: &str) -> String {
    folded(name).replace(|letter: char| !letter.is_alphanumeric(), "")
}

pub fn is_among(name: &str, names: &str) -> bool {
    let name = squeezed(name);
    names.split(' ').any(|known| known == name)
}

/// The position of the first rank of answers' names that has this one.
pub fn answer_rank(name: &str) -> Option<usize> {
    ANSWER.iter().position(|rank| is_among(name, rank))
}

pub fn is_known(name: &str) -> bool {
    [QUESTION, ANSWER, ID].concat().iter().any(|rank| is_among(name, rank))
}

/// The columns that have something in them, and no job yet.
struct Free<'t> {
    table: &'t Table,
    columns: Vec<usize>,
}

impl Free<'_> {
    fn take_named(&mut self, names: Option<&[String]>) -> Result<Option<Vec<usize>>, Error> {
        let Some(names) = names else { return Ok(None) };
        let names = names.iter().filter(|name| !name.is_empty() && *name != "none");
        let taken: Vec<usize> = names.map(|name| self.table.column(name)).collect::<Result<_, _>>()?;
        self.columns.retain(|column| !taken.contains(column));
        Ok(Some(taken))
    }

    fn take_one_named(&mut self, name: &Option<String>) -> Result<Option<Vec<usize>>, Error> {
        self.take_named(name.as_ref().map(std::slice::from_ref))
    }

    fn take_all(&mut self, fits: impl Fn(&str) -> bool) -> Vec<usize> {
        self.columns.extract_if(.., |column| fits(&self.table.names[*column])).collect()
    }

    fn take_ranked(&mut self, ranks: &[&str], flag: &str) -> Result<Vec<usize>, Error> {
        let found = ranks.iter().map(|rank| self.take_all(|name| is_among(name, rank))).find(|found| !found.is_empty());
        match found.unwrap_or_default() {
            several if several.len() > 1 => {
                let names = some_of(several.iter().map(|&column| &self.table.names[column]), 8);
                let cause = format!("the columns {names} could each hold the {flag}. {}", how_to_name(flag));
                Err(Error::new(&self.table.file, cause))
            }
            found => Ok(found),
        }
    }

    /// Columns such as `A`, `B`, `C` or `option1`, `option2`, in the order of their labels.
    fn take_options(&mut self) -> Vec<usize> {
        let labelled = |&column: &usize| {
            let name = squeezed(&self.table.names[column]);
            let found = OPTION.captures(&name)?;
            let letter = found.get(1).map(|letter| usize::from(letter.as_str().as_bytes()[0] - b'a'));
            Some((letter.or_else(|| found[2].parse().ok())?, column))
        };
        let mut found: Vec<(usize, usize)> = self.columns.iter().filter_map(labelled).collect();
        found.sort_unstable();
        let first = found.first().map_or(0, |(label, _)| *label);
        let run = found.iter().zip(first..).take_while(|((label, _), next)| label == next && first <= 1);
        let run: Vec<usize> = run.map(|((_, column), _)| *column).collect();
        if run.len() < 2 {
            return Vec::new();
        }
        self.columns.retain(|column| !run.contains(column));
        run
    }

    fn absent(&self, flag: &str) -> Error {
        let names = some_of((0..self.table.names.len()).map(|column| self.table.label(column)), 40);
        let cause = format!("no column is named like the {flag}. {} The columns are {names}.", how_to_name(flag));
        Error::new(&self.table.file, cause)
    }
}

fn how_to_name(flag: &str) -> String {
    format!("Name the right one with --{flag} (`{flag}` in a scenario).")
}

impl Columns {
    pub fn find(table: &Table, section: &AnswersSource) -> Result<Self, Error> {
        let is_filled = |column: &usize| table.cells(*column).any(|cell| !cell.is_empty());
        let mut free = Free { table, columns: (0..table.names.len()).filter(is_filled).collect() };
        let question = free.take_one_named(&section.question)?;
        let id = free.take_one_named(&section.id)?;
        let family = free.take_one_named(&section.family)?;
        let answers = free.take_named(section.answer.as_deref())?;
        let context = free.take_named(section.context.as_deref())?;
        let named_choices = section.choices.iter().flatten().filter(|name| *name != "none");
        let named_choices: Vec<usize> = named_choices.map(|name| table.column(name)).collect::<Result<_, _>>()?;

        let question = question.map_or_else(|| free.take_ranked(QUESTION, "question"), Ok)?;
        let question = *question.first().ok_or_else(|| free.absent("question"))?;
        let mut answers = answers.map_or_else(|| free.take_ranked(ANSWER, "answer"), Ok)?;
        free.take_named(section.choices.as_deref())?;
        let choices = match named_choices[..] {
            [] if section.choices.is_some() => ChoiceColumns::None,
            [] => usual_choices(&mut free, question)?,
            [column] => ChoiceColumns::Listed(column),
            _ if named_choices.iter().any(|column| answers.contains(column)) => {
                ChoiceColumns::Distractors(named_choices.into_iter().filter(|it| !answers.contains(it)).collect())
            }
            _ => ChoiceColumns::Separate(named_choices),
        };
        if answers.is_empty() && section.scorer.is_none() && !matches!(choices, ChoiceColumns::Listed(_)) {
            return Err(free.absent("answer"));
        }
        if section.answer.is_none() && choices.all().is_empty() {
            answers.extend(free.take_all(|name| is_among(name, ALIASES)));
        }
        let id = id.map_or_else(|| free.take_ranked(ID, "id"), Ok)?.pop();
        let family = family.unwrap_or_else(|| free.take_all(|name| is_among(name, "family"))).pop();
        let context = context.unwrap_or_else(|| free.take_all(|name| is_among(name, CONTEXT)));
        let mut strict = STRICT.map(|known| free.take_all(|name| squeezed(name) == squeezed(known)).pop());
        // Published sets have units too, and mean no strict checker by them.
        let is_strict = strict[..3].iter().any(Option::is_some) || section.checker == Some(CheckerName::Numeric);
        let unit = strict[3].take_if(|_| !is_strict);
        free.columns.extend(unit);
        // A row's number would make the study depend on the order of the rows.
        free.take_all(|name| is_unnamed(name) || is_among(name, ROW_NUMBERS));
        refuse_misspelt(table, &free.columns)?;
        let mut others = free.columns;
        others.extend(family.filter(|&column| !is_among(&table.names[column], "family")));
        Ok(Self { question, context, choices, answers, id, family, strict, unit, others })
    }
}

fn usual_choices(free: &mut Free<'_>, question: usize) -> Result<ChoiceColumns, Error> {
    let in_question = cell::json(free.table.cell(0, question)).filter(|it| cell::field(it, &["choices"]).is_some());
    if let Some(column) = free.take_ranked(LISTED_CHOICES, "choices")?.pop().or(in_question.map(|_| question)) {
        return Ok(ChoiceColumns::Listed(column));
    }
    let distractors = free.take_all(|name| DISTRACTOR.is_match(&squeezed(name)));
    if !distractors.is_empty() {
        return Ok(ChoiceColumns::Distractors(distractors));
    }
    let separate = free.take_options();
    Ok(if separate.is_empty() { ChoiceColumns::None } else { ChoiceColumns::Separate(separate) })
}

/// Passing over a misspelt tolerance or family would change scores or the split without a word.
fn refuse_misspelt(table: &Table, others: &[usize]) -> Result<(), Error> {
    let mut faults = Error::default();
    for name in others.iter().map(|&column| &table.names[column]) {
        let is_absent = |known: &&str| !matches!(table.find(known), Ok(Some(_)));
        let is_one_slip = |known: &&str| known.len().abs_diff(name.len()) <= 1 && known.len() > 4;
        let meant = wording::nearest(name, STRICT.into_iter().chain(["family"]).filter(is_absent).filter(is_one_slip));
        let is_tolerance = folded(name).split(['_', ' ']).any(|word| word.starts_with("tol") || word.ends_with("tol"));
        if let Some(meant) = meant.or(is_tolerance.then_some("absolute_tolerance or relative_tolerance")) {
            faults.add(&table.file, format!("unknown column {}. Name it {meant}.", quoted(name)));
        }
    }
    faults.or(())
}
