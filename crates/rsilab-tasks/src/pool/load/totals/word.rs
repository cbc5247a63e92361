//! Labels that people and programs give to totals, means and the like.

use std::collections::HashMap;
use std::sync::LazyLock;

use rsilab_input::wording::folded;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Meaning {
    /// A sum, or whatever else a pivot table computes for its margin. No candidate is called this.
    Total,
    /// The same, in a word that may also be a setting.
    All,
    Sum,
    Centre,
    Least,
    Most,
    Spread,
    /// A best outcome, a count or a rank.
    Other,
}

/// Separated by commas, in lower case and without punctuation.
const WORDS: [(Meaning, &str); 8] = [
    (
        Meaning::Total,
        "total,totals,subtotal,subtotals,sub total,grand total,grandtotal,total result,overall,gesamt,gesamtergebnis,\
         gesamtsumme,insgesamt,zwischensumme,total général,total general,sous total,totaux,totale,totale complessivo,\
         subtotale,total geral,totaal,eindtotaal,subtotaal,totalt,totalsumma,i alt,yhteensä,razem,ogółem,celkem,\
         összesen,toplam,genel toplam,σύνολο,итого,итог,всего,общий итог,разом,合计,总计,小计,合計,總計,総計,小計,합계,총계,\
         소계,총합계,المجموع,कुल,jumlah,tổng",
    ),
    (Meaning::All, "all,margin,margins,marginal,alle,tous,todos,tutti,全部,全体"),
    (
        Meaning::Sum,
        "sum,sums,σ,∑,tot,rowsums,colsums,summe,somme,suma,soma,somma,summa,som,сумма,总和,求和,汇总,集計,ergebnis",
    ),
    (
        Meaning::Centre,
        "mean,average,averages,avg,ave,median,geomean,gmean,grand mean,rowmeans,colmeans,ø,⌀,mittelwert,mittel,\
         durchschnitt,moyenne,médiane,media,média,mediana,promedio,gemiddelde,medel,medelvärde,gennemsnit,keskiarvo,\
         średnia,průměr,átlag,ortalama,среднее,медиана,平均,平均值,平均値,均值,中位数,中央値,평균",
    ),
    (Meaning::Least, "min,minimum,mínimo,minimo,минимум,最小,最小值,最小値"),
    (Meaning::Most, "max,maximum,máximo,massimo,максимум,最大,最大值,最大値"),
    (
        Meaning::Spread,
        "sd,s d,std,stdev,stddev,std dev,st dev,standard deviation,standard deviations,sem,stderr,std err,standard error,\
         standard errors,variance,standardabweichung,stabw,écart type,desviación estándar,标准差,標準偏差",
    ),
    (Meaning::Other, "best,worst,oracle,vbs,count,anzahl,rank,avg rank,mean rank,average rank,wins"),
];

/// Summaries whose names could as well be a group's or a candidate's, so they count only at the end of a wide table.
const LAST_WORDS: &str = "n,n obs,nobs,var,range,spread,iqr,mad,se,cv,rsd,ci,95 ci,ci95,share,percent,pct,of total,\
                          percent of total,pct of total,share of total";

static MEANINGS: LazyLock<HashMap<&str, Meaning>> =
    LazyLock::new(|| WORDS.iter().flat_map(|(meaning, words)| words.split(',').map(|word| (word, *meaning))).collect());

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Position {
    Whole,
    /// As in `Total yield`.
    First,
    /// As in `Benzene Total`.
    Last,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Word {
    pub meaning: Meaning,
    pub position: Position,
}

impl Word {
    pub fn of(label: &str) -> Option<Self> {
        let text = if label.is_ascii() { label.to_ascii_lowercase() } else { folded(label) };
        let words: Vec<&str> = words(&text);
        let find = |text: &str, position| MEANINGS.get(text).map(|&meaning| Self { meaning, position });
        let part = |word: &str, position| find(word, position).filter(|found| found.meaning != Meaning::Other);
        match words[..] {
            [] => None,
            [only] => find(only, Position::Whole),
            [first, .., last] => find(&words.join(" "), Position::Whole)
                .or_else(|| part(last, Position::Last))
                .or_else(|| part(first, Position::First)),
        }
    }

    /// For a label among the last rows or columns of a wide table.
    pub fn of_last(label: &str) -> Option<Self> {
        let text = words(&folded(label)).join(" ");
        let word = Self { meaning: Meaning::Other, position: Position::Whole };
        LAST_WORDS.split(',').any(|known| known == text).then_some(word)
    }

    pub fn is_whole(self) -> bool {
        self.position == Position::Whole
    }

    /// Whether it is a total, or a word such as `Sum` that has the label to itself.
    pub fn is_total(self) -> bool {
        self.meaning == Meaning::Total || self.is_whole() && [Meaning::All, Meaning::Sum].contains(&self.meaning)
    }

    /// What `drop` and `keep` call the labels that have this word where `label` has it.
    pub fn pattern(self, label: &str) -> String {
        let mut words = label.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty());
        match self.position {
            Position::Whole => label.into(),
            Position::First => words
                .next()
                .and_then(|word| Some(format!("{}*", &label[..label.find(word)? + word.len()])))
                .unwrap_or_default(),
            Position::Last => words
                .next_back()
                .and_then(|word| Some(format!("*{}", &label[label.rfind(word)?..])))
                .unwrap_or_default(),
        }
    }
}

fn words(text: &str) -> Vec<&str> {
    let is_letter = |letter: char| letter.is_alphanumeric() || "∑⌀".contains(letter);
    text.split(|letter| !is_letter(letter)).filter(|word| !word.is_empty()).collect()
}
