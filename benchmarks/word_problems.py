"""Made-up questions in the style of GSM8K. Like real ones, they share their words, their templates and many answers."""

import json
import random

NAMES = "Janet Tom Maria Wei Aisha Carlos Priya Sam Olga Kofi Hannah Luis Mei Omar Ruth Dev Ines Jack Noor Paul".split()
THINGS = "apples eggs pencils marbles stickers cookies books stamps shells tickets roses muffins cards coins".split()
PLACES = "market school fair library bakery park shop farm beach museum".split()
DAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split()
# Each with the sign of its change.
STEPS = [
    ("On {day}, {name} buys {count} more {things} at the {place}.", 1),
    ("{friend} gives {name} another {count} {things} for helping at the {place}.", 1),
    ("After lunch on {day}, {name} finds {count} {things} behind the {place}.", 1),
    ("{name} sells {count} of the {things} to {friend}.", -1),
    ("On the way to the {place}, {name} loses {count} {things}.", -1),
    ("{name} then donates {count} {things} to the {place} on {day}.", -1),
]
ENDINGS = [
    ("How many {things} does {name} have now?", False),
    ("How many {things} are left at the end of the week?", False),
    ("If each of the {things} is worth ${price}, how much are they worth in total?", True),
    ("{name} sells the remainder for ${price} each. How much in dollars does {name} make?", True),
]


def word_problem(draw: random.Random) -> dict[str, str]:
    name, things, total, price = draw.choice(NAMES), draw.choice(THINGS), draw.randint(20, 400), draw.randint(2, 12)
    sentences, working = [f"{name} has {total} {things}."], []
    for step, sign in draw.sample(STEPS, draw.randint(2, 4)):
        count = draw.randint(2, max(2, total // 3))
        setting = {"friend": draw.choice(NAMES), "place": draw.choice(PLACES), "day": draw.choice(DAYS)}
        sentences.append(step.format(name=name, things=things, count=count, **setting))
        working.append(f"{name} then has {total}{sign * count:+} = {total + sign * count} {things}.")
        total += sign * count
    ending, is_priced = draw.choice(ENDINGS)
    sentences.append(ending.format(name=name, things=things, price=price))
    working.append(f"#### {total * price if is_priced else total}")
    return {"question": " ".join(sentences), "answer": "\n".join(working)}


def word_problems(count: int, seed: int = 1) -> str:
    """As JSON Lines."""
    draw = random.Random(seed)
    return "".join(json.dumps(word_problem(draw)) + "\n" for _ in range(count))
