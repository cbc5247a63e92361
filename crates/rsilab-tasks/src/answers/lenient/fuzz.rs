//! Seeded mutations of true replies.

use rsilab_record::fuzz;

use super::tests::check;
use super::*;

const QUESTION: &str = "How many minutes does it take?";
const CHOICES: [&str; 3] = ["Paris", "-1", "none of these"];
/// A key, and a reply that gives it.
const RIGHT: [(&str, &str); 10] = [
    ("42", "Tom has 3 * 14 = 42 apples.\n\n**Answer:** 42 minutes\nCheck: 42 / 3 = 14."),
    ("70000", r"So it is \boxed{7 \times 10^{4}}."),
    ("1250", "#### 1,250.00"),
    ("21", "The answer is twenty-one."),
    ("0.5", r"$\dfrac{1}{2}$"),
    ("B", "It is not A.\nAnswer: (B) -1"),
    ("x^2 + 2x + 1", r"\boxed{\left(x+1\right)^{2}}"),
    (r"(2\sqrt{2}, 6)", r"\boxed{(\sqrt{8}, 3!)}"),
    (r"\begin{pmatrix} 1 \\ 2 \end{pmatrix}", r"\boxed{\begin{pmatrix}1\\2\end{pmatrix}}"),
    ("1969-07-20", "Answer: 20th of July 1969"),
];
#[rustfmt::skip]
const PIECES: [&str; 24] = [
    r"\boxed{", r"\frac", r"\text{", r"\sqrt[", r"\binom", r"\log_", r"\cup", r"\pm", r"\infty", r"\overline{", "^", "^{999}",
    "!", "/0", "e99999", "|", "=", " or ", " million", "½", "²", "°", "%", "万",
];

#[test]
fn a_mutated_reply_is_read_alike_for_any_number_and_equals_itself() {
    let asked = Asked { question: QUESTION, choices: &[] };
    let with_choices = Asked { choices: &CHOICES, ..asked };
    fuzz::texts(&RIGHT.map(|(_, reply)| reply), &PIECES, 30, |reply| {
        let read = |key: &str, asked| check(&[key.to_owned()], asked, reply);
        // Which part is taken for the answer may not depend on the value that is wanted.
        let [one, other] = ["42", "1250"].map(|key| read(key, asked));
        assert!(one.answer == other.answer || one.is_right != other.is_right);
        assert!(!(one.is_right && other.is_right));
        assert!(["A", "B", "C"].iter().filter(|key| read(key, with_choices).is_right).count() <= 1);
        // A key is text from a file too.
        let key = answer_of_solution(reply).unwrap_or(reply.to_owned());
        assert!(key.trim().is_empty() || check(std::slice::from_ref(&key), asked, &key).is_right);
        check(&[key], asked, "x + 1");
        RIGHT.iter().any(|(key, _)| read(key, if *key == "B" { with_choices } else { asked }).is_right)
    });
}
