"""Answers one question by asking the study's language model. Its instructions are in prompt.txt."""

from pathlib import Path

from rsilab import ProgramContext


# EVOLVE-BLOCK-START
def solve(ctx: ProgramContext) -> str:
    item = ctx.case["features"]
    options = [f"{chr(ord('A') + position)}. {text}" for position, text in enumerate(item.get("choices", []))]
    question = "\n\n".join(part for part in [item["question"], item.get("context"), "\n".join(options)] if part)
    instructions = Path(__file__).with_name("prompt.txt").read_text().strip()
    reply = ctx.model([{"role": "system", "content": instructions}, {"role": "user", "content": question}])
    return reply["text"].strip()


# EVOLVE-BLOCK-END
