//! Whether two formulas say the same. Expressions are compared by their values at a few points.

use super::syntax::Node;
use super::value::{Value, value_at};

const POSITIVE_POINTS: [u64; 3] = [0, 2, 4];
const NEGATIVE_POINT: u64 = 1;

/// `any_order` is for items between bare commas.
pub fn is_equivalent(expected: &Node, given: &Node, any_order: bool) -> bool {
    use Node::{List, Matrix, Relation, Set, Tuple, Union};
    match (expected, given) {
        _ if expected == given => true,
        (Relation(..), Relation(..)) => is_same_relation(expected, given),
        (Relation(..), _) => described(expected).is_some_and(|value| is_equivalent(&value, given, any_order)),
        (_, Relation(..)) => described(given).is_some_and(|value| is_equivalent(expected, &value, any_order)),
        (List(a), List(b) | Set(b)) if any_order => in_any_order(a, b),
        // Several points, or several equations, are the solutions of one problem.
        (List(a), List(b) | Set(b)) if matches!(a[0], Tuple(..) | Relation(..)) => in_any_order(a, b),
        (Set(a), Set(b) | List(b)) | (Union(a), Union(b)) => in_any_order(a, b),
        (Set(only), other) | (other, Set(only)) if only.len() == 1 => is_same(&only[0], other),
        (List(a), List(b) | Set(b) | Tuple(_, b)) | (Tuple(['(', ')'], a), List(b)) => in_order(a, b),
        // Only two items can be an interval, whose brackets matter.
        (Tuple(ours, a), Tuple(theirs, b)) => (ours == theirs || a.len() > 2) && in_order(a, b),
        (Matrix(a), Matrix(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| in_order(a, b)),
        (Matrix(rows), Tuple(_, items)) | (Tuple(_, items), Matrix(rows)) => {
            (rows.len() == 1 || rows.len() == items.len()) && in_order(&rows.concat(), items)
        }
        // One answer, given in two forms.
        (Node::Apply(..) | Node::Name(_), List(forms)) => forms.iter().all(|form| is_same(expected, form)),
        _ => has_same_values(expected, given),
    }
}

fn is_same(a: &Node, b: &Node) -> bool {
    is_equivalent(a, b, false)
}

fn in_order(a: &[Node], b: &[Node]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b))
}

fn in_any_order(a: &[Node], b: &[Node]) -> bool {
    let mut left: Vec<&Node> = b.iter().collect();
    let mut take = |item| left.iter().position(|other| is_same(item, other)).map(|at| left.swap_remove(at)).is_some();
    a.len() == b.len() && a.iter().all(&mut take)
}

fn has_same_values(a: &Node, b: &Node) -> bool {
    let at = |point| Some((value_at(a, point)?, value_at(b, point)?));
    // Roots and logarithms are usually meant for positive variables, so at the other point only exact values count.
    let differs_below_zero = matches!(at(NEGATIVE_POINT), Some((Value::Exact(a), Value::Exact(b))) if a != b);
    !differs_below_zero && POSITIVE_POINTS.into_iter().all(|point| at(point).is_some_and(|(a, b)| a.equals(&b)))
}

/// What `x = 2`, `x ∈ S` or `1 < x ≤ 2` says that `x` is.
fn described(relation: &Node) -> Option<Node> {
    let (sides, signs) = ascending(relation)?;
    let is_variable = |node: &Node| matches!(node, Node::Name(_));
    let infinity = Node::Name("∞".into());
    let [open, close] = [['(', '['], [')', ']']].map(|brackets| move |sign: char| brackets[usize::from(sign == '≤')]);
    match (&sides[..], &signs[..]) {
        ([name, value], ['=' | '∈']) if is_name(name) => Some(value.clone()),
        ([low, x, high], &[a @ ('<' | '≤'), b @ ('<' | '≤')]) if is_variable(x) => {
            Some(Node::Tuple([open(a), close(b)], vec![low.clone(), high.clone()]))
        }
        ([x, high], &[sign @ ('<' | '≤')]) if is_variable(x) => {
            Some(Node::Tuple(['(', close(sign)], vec![Node::Apply("neg", vec![infinity]), high.clone()]))
        }
        ([low, x], &[sign @ ('<' | '≤')]) if is_variable(x) => {
            Some(Node::Tuple([open(sign), ')'], vec![low.clone(), infinity]))
        }
        _ => None,
    }
}

/// Such as `x`, `f(x)`, `|AB|` or `(x, y)`.
fn is_name(node: &Node) -> bool {
    match node {
        Node::Name(_) => true,
        Node::Apply("*" | "/" | "abs", parts) | Node::Tuple(_, parts) => parts.iter().all(is_name),
        _ => false,
    }
}

/// With `>` turned into `<`, and without the steps in a chain of equations.
fn ascending(relation: &Node) -> Option<(Vec<Node>, Vec<char>)> {
    let Node::Relation(sides, signs) = relation else { return None };
    Some(if signs.iter().all(|sign| *sign == '=') {
        (vec![sides.first()?.clone(), sides.last()?.clone()], vec!['='])
    } else if signs.iter().all(|sign| matches!(sign, '>' | '≥')) {
        let turned = signs.iter().rev().map(|sign| if *sign == '>' { '<' } else { '≤' });
        (sides.iter().rev().cloned().collect(), turned.collect())
    } else {
        (sides.clone(), signs.clone())
    })
}

/// Two equations are the same if one is a multiple of the other. For inequalities the factor must be positive.
fn is_same_relation(a: &Node, b: &Node) -> bool {
    let (Some((a, signs)), Some((b, other_signs))) = (ascending(a), ascending(b)) else { return false };
    if signs != other_signs || in_order(&a, &b) {
        return signs == other_signs;
    }
    let ([_, _], [sign]) = (&a[..], &signs[..]) else { return false };
    let gap = |sides: &[Node]| Node::Apply("+", vec![sides[0].clone(), Node::Apply("neg", vec![sides[1].clone()])]);
    let ratio = Node::Apply("/", vec![gap(&a), gap(&b)]);
    let ratios: Option<Vec<Value>> = POSITIVE_POINTS.into_iter().map(|point| value_at(&ratio, point)).collect();
    let gaps = POSITIVE_POINTS.map(|point| value_at(&gap(&a), point));
    let has_variables = matches!(&gaps, [Some(first), Some(second), _] if !first.equals(second));
    ratios.is_some_and(|ratios| {
        let is_constant = ratios.iter().all(|ratio| ratio.equals(&ratios[0]));
        has_variables && is_constant && (matches!(sign, '=' | '≠') || ratios[0].float().re > 0.0)
    })
}
