use proptest::prelude::*;

use super::*;

pub fn check(accepted: &[String], asked: Asked<'_>, reply: &str) -> Reading {
    Key::new(accepted, asked).check(asked, reply)
}

#[track_caller]
fn check_all(asked: Asked<'_>, rows: &[(&str, &[&str], &[&str])]) {
    let mut faults = Vec::new();
    for (expected, right, wrong) in rows {
        for (reply, is_right) in right.iter().map(|it| (it, true)).chain(wrong.iter().map(|it| (it, false))) {
            let reading = check(&[(*expected).to_owned()], asked, reply);
            if reading.is_right != is_right {
                faults.push(format!("{reply:?} for {expected:?} should be {is_right}: read as {:?}", reading.answer));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn a_number_is_right_in_any_form() {
    check_all(
        Asked::default(),
        &[
            (
                "70000",
                &["70,000", "70 000", "$70,000.00", "7e4", r"7 \times 10^{4}", "70 thousand", r"70{,}000", "70'000"],
                &["70", "7,000", "700,000", "70,0000", "70.000", "70,000.5", "-70000", "70000x", "70 million"],
            ),
            ("1,250", &["1250", r"\boxed{1,\!250}", "€1,250", "1250 dollars", "USD 1250"], &["250", "1", "1.25"]),
            (
                "42",
                &[
                    "42.",
                    "**42**",
                    "*42*",
                    "`42`",
                    "042",
                    "42.0",
                    "+42",
                    "(42)",
                    "forty-two",
                    "４２",
                    "x = 42",
                    "42!",
                    "42nd",
                ],
                &[
                    "4",
                    "142",
                    "42.1",
                    "4.2",
                    "1/42",
                    "42/5",
                    "42^2",
                    r"\sqrt{42}",
                    r"42\pi",
                    "40 + 2",
                    "A42",
                    "4:42",
                    "",
                    "forty",
                ],
            ),
            (
                "0.75",
                &["3/4", r"\frac{3}{4}", r"$\dfrac34$", ".75", "75%", "¾", "0,75", "6/8", "0.75 or 3/4"],
                &["75", "0.7", "0.751", "4/3", "3", "4", "0.75e1"],
            ),
            ("-5", &["−5", "-$5", "$-5", "negative 5", r"\boxed{- 5}", "It is -5."], &["5", "3-5", "--5 or 5"]),
            (
                "5",
                &[
                    "5 apples",
                    "five",
                    "Five apples.",
                    "5 m",
                    "5°C",
                    "It was 5 degrees Celsius.",
                    "He has 5 left because 8 minus 3 is not 8.",
                ],
                &["-5", "25", "5.5", "0.5", "5x", "5 x", "5k", "five hundred"],
            ),
            ("20", &["20%", "20 percent", r"20\%"], &["0.2", "2000%1"]),
            ("20%", &["20", "0.2", "1/5"], &["0.2%", "2", "2000"]),
            ("2.5", &["2 1/2", "2½", r"2\frac{1}{2}", "5/2"], &["21/2", "2", "1/2"]),
            ("1/3", &["0.3333333333333333", "2/6"], &["0.33", "0.333333"]),
            ("0.3", &["0.30000000000000004"], &["0.3001"]),
            ("500.5", &["500,5"], &["5005", "500"]),
            (r"15\mbox{ cm}^2", &["15", "15 cm²", "15 square centimeters"], &["15 m^2", "15 cm", "2"]),
            ("9 (apples)", &["9", "nine", "9 apples"], &["8 apples"]),
            ("$5", &["5", "5 dollars"], &["5 cents", "€5"]),
            ("1101_4", &["1101", "1101_{4}"], &["1101_2", "4"]),
            (
                "12345678901234567890",
                &["12,345,678,901,234,567,890", "12345678901234567890.0"],
                &["12345678901234567891", "1.2345678901234567e19", "12345678901234567890.5", "12345678901234567000"],
            ),
        ],
    );
}

#[test]
fn one_number_is_read_from_reasoning() {
    let asked = Asked { question: "Ann sells 9 eggs a day at $2 each. What does she earn?", choices: &[] };
    check_all(
        asked,
        &[(
            "18",
            &[
                "9 * 2 = 18",
                "She sells 9 eggs.\n9*2=<<9*2=18>>18\n#### 18",
                "So she earns $18 a day from 9 eggs.",
                "The answer is 18. I checked it 3 times.",
                "**Final Answer:** 18",
                "Answer:\n\n$18$",
                "18\n\nShe sells 9 at 2.",
                "The answer is 20.\nWait, that is wrong.\nThe answer is 18.",
                r"We get $\boxed{18}$. This answer is correct in 2 ways.",
                "<think>20? 22?</think>18",
                "<answer>18</answer> for 9 eggs",
                r#"{"steps": "9 and 2", "answer": 18}"#,
                "The answer is 18, not 20.",
                "It is 18, not 20.",
                "She earns **$18** in 24 hours.",
                "Answer: 9 x 2 = 18",
                "Answer: 18 (9 eggs * 2 = 18)",
                "#### Step 1\nNine eggs.\n#### Step 2\nShe earns 18 dollars.",
                "答案是18。",
                "Final answer: she earns $18 each day.",
                "[[ ## answer ## ]]\n18\n\n[[ ## completed ## ]]",
                r"\boxed{18} or \boxed{18}",
            ],
            &[
                "18 or 20",
                "20 or 18",
                "Either 20 or 18.",
                "The answer is 18 or 20.",
                "The answer is 18 (or maybe 20).",
                "17, 18",
                "17 18",
                "17\n18",
                "17-18",
                "between 17 and 18",
                "It is 20. Or maybe 18.",
                "The answer is 18. Or perhaps 20.",
                r"\boxed{20} or \boxed{18}",
                r"\boxed{18, 20}",
                r"\boxed{18} or 20",
                "The answer is not 18.",
                "more than 18",
                "9 * 2",
                "She has 18 eggs, so the answer is 36.",
                "The answer is 18.\nNo: the answer is 20.",
                "**18** or 20",
                "<think>The answer is 18.</think>I cannot say.",
                "18 dollars or 20 dollars",
                "18\nor 20",
                "It could be 18. The answer is unknown.",
                "18/20",
                "16, 17, 18",
            ],
        )],
    );
}

#[test]
fn an_option_is_right_by_its_letter_or_its_text() {
    let asked = Asked { question: "Which is a metal?", choices: &["A noble gas", "sulphur", "iron", "4"] };
    check_all(
        asked,
        &[
            (
                "C",
                &[
                    "c",
                    "C.",
                    "(C)",
                    "(c)",
                    "C)",
                    "[C]",
                    "**C**",
                    "C. iron",
                    "C) Iron",
                    "iron",
                    "Iron.",
                    "Option C",
                    r"\boxed{\text{C}}",
                    "The answer is C.",
                    "ANSWER: C",
                    "The correct answer is (C) iron.",
                    "A is a gas, and B is yellow.\nAnswer: C",
                    "C, because A is a gas.",
                    "I think it is C.",
                    "It is C, not B.",
                    "A metal shines, so I pick C.",
                    "The metal is iron.",
                    "A. no\nB. no\nC. yes\nD. no\nThe answer is C",
                    "The correct option is **C**.",
                    "Gases are out.\n\nC",
                    "答案是C",
                    "Answer: A\nOn second thought, no.\nAnswer: C",
                    "C\n\nA is a gas and B is not shiny.",
                ],
                &[
                    "B",
                    "",
                    "C or D",
                    "B or C",
                    "(C) or (D)",
                    "c or d",
                    "C, D",
                    "C/D",
                    "CD",
                    "C and D",
                    "The answer is C or D.",
                    "Not C",
                    "Either B or C.",
                    "C. sulphur",
                    "iron or sulphur",
                    "Carbon",
                    "ir",
                    "A. gas\nB. sulphur\nC. iron",
                    "C. iron\nD. 4",
                    "The answer is not C.",
                    "C is wrong, so B.",
                    "Answer: C. Or maybe D.",
                    "(C) shines. So the answer is none of them.",
                    "(C) shines.\nSo the answer is (E).",
                    "If we look at (C), it is a word with four letters and two vowels. That is",
                    "Look at (C) first. It is a word. That word has four letters, and",
                    r"\boxed{B} or \boxed{C}",
                    "3",
                    "C) iron or D) 4",
                ],
            ),
            (
                "A",
                &["a", "A noble gas", "A.", "The answer is A because it shines."],
                &["A metal is hard to name.", "I do not know."],
            ),
            ("D", &["4", "4.0", "four"], &["4 or iron"]),
            ("A, C", &["AC", "C and A", "Answer: A, C"], &["A", "C", "A or C", "ABC"]),
        ],
    );
    let in_question = Asked { question: "When?\nOptions:\n(A) 12/11/1937\n(B) 12/25/1937", choices: &[] };
    check_all(
        in_question,
        &[("(B)", &["B", "So the answer is (B).", "12/25/1937"], &["A", "12/11/1937", "(A) or (B)"])],
    );
}

#[test]
fn words_must_be_the_whole_answer() {
    check_all(
        Asked::default(),
        &[
            (
                "Paris",
                &[
                    "paris",
                    "Paris.",
                    "\"Paris\"",
                    "**Paris**",
                    "The capital is Paris.",
                    "Answer: Paris",
                    "It lies on the Seine, in the north.\nParis",
                    "The answer is Paris, because it has the parliament.",
                    "Paris (the capital)",
                ],
                &[
                    "Par",
                    "Parish",
                    "Paris or Lyon",
                    "Lyon or Paris",
                    "Paris, Lyon",
                    "Lyon\nParis",
                    "Not Paris",
                    "It is not Paris.",
                    "Paris (or Lyon)",
                    "Paris Hilton",
                    "It is Lyon or it is Paris.",
                ],
            ),
            ("the Beatles", &["Beatles"], &["Beat"]),
            ("New York City", &["new  york city"], &["New York", "York"]),
            ("U.S. Army", &["US Army", "The answer is the U.S. Army."], &["Army"]),
            ("true", &["Yes", "TRUE", "Yes, because it is so."], &["no", "yes or no", "Yes, no", "not true"]),
            ("12/25/1937", &["12/25/1937."], &["24/50/1937"]),
            ("1914-1918", &["1914–1918"], &["-4", "1914"]),
            ("CO2", &["co2", "CO₂"], &["2CO", "CO"]),
            ("] ] >", &["]]>", "So the answer is ] ] >."], &["] >", "> ] ]"]),
            ("3:30", &["3:30."], &["3", "30", "6:60"]),
            ("C++", &["c++"], &["C", "C#"]),
        ],
    );
}

#[test]
fn formulas_are_compared_by_value() {
    check_all(
        Asked::default(),
        &[
            (
                r"\frac{\sqrt{2}}{2}",
                &[r"\frac{1}{\sqrt2}", "sqrt(2)/2", "√2/2", r"So it is $\frac{\sqrt 2}2$."],
                &["0.707", r"\sqrt{2}", "2"],
            ),
            (
                "x^2 - 2x + 1",
                &["(x-1)^2", "1 - 2*x + x**2", r"\boxed{f(x) = (1-x)^2}", "x² − 2x + 1"],
                &["(x+1)^2", "y^2 - 2y + 1", "1"],
            ),
            (r"15 \pi", &["15π", r"\pi \cdot 15", r"15\pi \text{ cm}^2", "15 pi"], &["15", "47.12", r"15\pi or 16\pi"]),
            ("9 + 11i", &["11i+9", "i(11-9i)"], &["9 - 11i"]),
            ("|x| + 1", &["1 + abs(x)"], &["x + 1"]),
            (
                r"\left( 3, \frac{\pi}{2} \right)",
                &["(3, pi/2)", r"(r, t) = (3, \pi/2)"],
                &["(pi/2, 3)", "[3, pi/2)", "3"],
            ),
            (r"(-\infty, 0) \cup [1, 2]", &["[1,2] U (-inf, 0)"], &[r"(-\infty, 0] \cup [1, 2]", "[1, 2]"]),
            ("[-4,0)", &[r"-4 \le x < 0", r"x \in [-4, 0)"], &["-4 < x < 0"]),
            ("y = 2x + 3", &["2x - y + 3 = 0", "2x+3"], &["y = 2x - 3", "x = 2y + 3"]),
            ("x < 1", &["1 > x", "-x > -1"], &["x > 1", r"x \le 1", "1"]),
            (r"1 \pm \sqrt{5}", &[r"1-\sqrt5, 1+\sqrt5", r"\boxed{1+\sqrt5} and \boxed{1-\sqrt5}"], &[r"1+\sqrt5"]),
            (
                r"\begin{pmatrix} 1/2 \\ -3 \end{pmatrix}",
                &[r"\begin{bmatrix}0.5\\-3\end{bmatrix}", "(0.5, -3)"],
                &["(-3, 0.5)"],
            ),
            ("2^{70}", &["1180591620717411303424", "4^{35}"], &["1180591620717411303425", "2^{71}"]),
            ("9^{9^{9}}", &[r"\boxed{9^{9^9}}"], &["9^{9^{8}}", "0"]),
            (r"10^{20} + \sqrt{2}", &[r"10^{20}+\sqrt2"], &["10^{20}"]),
        ],
    );
}

#[test]
fn the_question_says_whether_order_matters_and_is_no_answer_itself() {
    let asked = |question| Asked { question, choices: &[] };
    check_all(asked("Find all roots."), &[("-2,1", &["1, -2", "x = 1 or x = -2", r"\{1, -2\}"], &["1", "1, -2, 3"])]);
    check_all(asked("Sort all of 3, 1, 2."), &[("1, 2, 3", &["1,2,3", "[1, 2, 3]"], &["3, 1, 2"])]);
    check_all(asked(r"Simplify $\sqrt{8}$."), &[(r"2\sqrt{2}", &["2 sqrt(2)"], &[r"\sqrt{8}"])]);
    check_all(asked("How many dozens?"), &[("2", &["2 dozen eggs"], &["24"])]);
    check_all(asked("(3 + 4) * 2 ="), &[("14", &["(3 + 4) * 2 = 14"], &["(3 + 4) * 2", r"\boxed{7 \cdot 2}"])]);
}

#[test]
fn a_worked_solution_gives_its_last_answer() {
    for (solution, answer) in [
        ("Each box has 50.\nSo 25*50 = <<25*50=1250>>1250.\n#### 1,250", Some("1,250")),
        (r"First $\boxed{2}$ is tried. It fails, so we get $\boxed{\frac{1}{\sqrt{3}}}.$", Some(r"\frac{1}{\sqrt{3}}")),
        (r"The roots are $\boxed{-2}$ and $\boxed{1}$.", Some("-2 and 1")),
        (r"Thus $x = \boxed 9$.", Some("9")),
        ("Three and four make seven. The answer is 7.", Some("7")),
        ("Each of the three boxes has four pins, and 3 * 4 = 12. So there are 12 pins.", Some("12")),
        ("It was signed in Paris by both sides in 1783.", None),
        ("y = 2x + 3", None),
        ("42", None),
    ] {
        assert_eq!(answer_of_solution(solution).as_deref(), answer, "{solution}");
    }
}

#[test]
fn a_remark_neither_cancels_an_answer_nor_becomes_one() {
    let right = [
        "Answer: 18\n\nThe answer is rounded to the nearest dollar.",
        "Answer: 18\n\nTell me if the answer is unclear.",
        "Answer: 18\n\nTo verify the answer: 9 + 7 = 16.",
        "Answer: 26\n\nWait, I made a mistake. It should be 18.",
        "Answer: 26\n\nActually, the answer is 18.",
        "**Final answer:**\n\n> 18",
        "The answer is:\n\n- 18",
        "Answer - 18",
        "Answer: Let's think step by step.\n16 - 7 = 9, and 9 * 2 = 18.\nThe answer is 18.",
        "Answer: 9 eggs are left. Each sells for $2.\nThe answer is 18.",
        "Answer: 18\n\nSome would add the baked eggs, but that is wrong.",
        "Answer: US$18",
        "She makes **$18** a day.\n\n**Steps:**\n1. 16 - 3 - 4 = 9\n2. Multiply by 2.",
    ];
    let wrong = [
        "Answer: 26\n\nNote: if she did not bake, the answer would be 18.",
        "Answer: 26\n\n(A common wrong answer is 18.)",
        "Answer: 18\n\nWait, I made a mistake. It should be 26.",
        "At first I thought the answer is 18, but she makes $26.",
        "I cannot tell whether it is 18.",
        "<think>So the answer is 18? Let me see, since 16 minus",
        "Answer: - 18",
    ];
    check_all(Asked::default(), &[("18", &right, &wrong)]);
    check_all(
        Asked { question: "Which?", choices: &["0", "1", "-1", "12"] },
        &[
            ("A", &["It is clearly A and not B."], &["Answer: N/A"]),
            ("B", &["Answer: B\n\nThe answer is not A, which is too small."], &["It is clearly A and not B."]),
            ("C", &["Answer: C. -1", "It is C not D."], &["Correct answer: A\n\nIncorrect answer: C"]),
        ],
    );
}

#[test]
fn a_sentence_after_the_label_is_the_answer_whatever_checks_it() {
    check_all(
        Asked { question: "Tom has 3 bags of 14 apples. How many apples has he?", choices: &[] },
        &[(
            "42",
            &[
                "Answer: Tom has 42 apples.\n\nCheck: 42 / 3 = 14.",
                "**Answer:** He has 42 apples in his bags.\nConfidence: 95%",
                "Answer: Tom has 3 bags with 14 apples in each.\nSo he has 3 * 14 = 42 apples.",
                "**Answer:**\nTom has 3 bags of 14 apples.\nStep 1: 3 * 14 = 42.\nSo Tom has **42** apples.",
                "Answer: Tom has 3 bags of 14 apples.\nExplanation: so he has 3 * 14 = 42.",
                "Answer: Two bags hold 28 apples.\nStep 2: 28 + 14 = 42.",
                "Answer: We get 42 apples. Let me verify: 42 / 3 = 14, so there is no mistake.",
                "Answer: Tom has 42 apples.\n\n---\n\n3. ✅ Check: 42 / 3 = 14.",
                "Answer: Tom has 43 apples in total.\nLet me verify: 3 * 14 = 42, so Tom has 42 apples.",
                "Answer: Tom has 42 apples (14 + 28).\nExplanation: he has 3 * 14 = 42.",
                "Answer: Tom has 41 apples in all.\nCheck: that is wrong, as 3 * 14 = 42.",
            ],
            &["Answer: Tom has 41 apples.\n\nCheck: 41 / 3 = 14.", "Answer: Tom has 42 or 43 apples.\nConfidence: 50%"],
        )],
    );
}

#[test]
fn a_sentence_after_the_label_hides_no_answer_that_the_question_holds_too() {
    let right = [
        "Answer: Tom has 14 apples left, or 50% of them.\nExplanation: 28 - 14 = 14.",
        "Answer: Tom has 13 apples left over.\nCheck: 28 - 14 = 14.",
    ];
    check_all(
        Asked { question: "Tom has 28 apples and eats 14. How many are left?", choices: &[] },
        &[("14", &right, &[])],
    );
}

#[test]
fn words_that_change_a_value_make_it_another() {
    check_all(
        Asked { question: "How many minutes does it take?", choices: &[] },
        &[
            ("18", &["18 min"], &["18 hours", "18 and a half", "half of 18", "Answer: at least 18", "18万", "18 bn"]),
            ("$18,000,000", &["$18M", "1800万"], &["$18", "$18B"]),
            ("20 °C", &["20", "20 degrees", "20 degrees Celsius", r"20^\circ C"], &["20 °F", "20 degrees Fahrenheit"]),
            ("1969", &["1969"], &["1969 BC"]),
            ("C", &["Answer: C"], &["Answer: C++"]),
            ("0011", &["Answer: 0011"], &["11"]),
            ("1969-07-20", &["July 20, 1969", "Answer: 20th of July 1969"], &["July 21, 1969", "June 20, 1969"]),
            ("J. K. Rowling", &["J.K. Rowling", "JK Rowling"], &["J. R. Rowling"]),
            ("Canberra", &["The capital is **Canberra**, not Sydney."], &["The capital is Sydney, not Canberra."]),
        ],
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 300, rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn any_text_is_read_without_a_panic_and_equals_itself(
        pieces in prop::collection::vec(prop::sample::select(vec![
            r"\boxed{", r"\frac", r"\text{", r"\sqrt", r"\begin{pmatrix}", r"\\", "{", "}", "(", ")", "|", "$", "**", "^", "_", "!",
            "-", "/", ",", ".", " ", "\n", "=", "0", "9", "1000", "e", "x", "A", "é", "½", "²", "°", "答案", "answer is ", " or ",
            "#### ", "twenty", "İ", "%", "±", "sin",
        ]), 1..24),
        expected in prop::sample::select(vec!["9", "A", "x^2", "Paris", "(1, 2)"]),
    ) {
        let text = pieces.concat();
        let asked = Asked { question: &text, choices: &[] };
        check(&[expected.to_owned()], asked, &text);
        check(std::slice::from_ref(&text), asked, expected);
        answer_of_solution(&text);
        prop_assert!(check(std::slice::from_ref(&text), asked, &text).is_right);
    }

    #[test]
    fn another_whole_number_is_wrong_in_every_form(right: u128, gap in 1..1000_u128, form in 0..4_usize) {
        let (right, wrong) = (right / 2, right / 2 + gap);
        let said = |n: u128| [format!("{n}"), format!("${n}.00"), format!(r"\boxed{{{n}}}"), format!("So it is {n}.")][form].clone();
        let is_right = |n| check(&[right.to_string()], Asked::default(), &said(n)).is_right;
        prop_assert!(is_right(right) && !is_right(wrong));
    }
}
