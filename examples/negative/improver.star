# A scripted improver that climbs one dose at a time and revises itself once. It tests the audit, and shows no gain.

def proposals(ctx: struct, dose: int) -> list[int]:
    return [dose, dose + 1, dose - 1]

def revised(text: str) -> str:
    return text.replace("dose + 1,", "dose + 1 + ctx.attempt % 2,", 1)

def select(scores: list[float]) -> int:
    return scores.index(max(scores))

def improve(ctx: struct) -> dict:
    text = ctx.program["program.star"]
    dose = int(text.split()[2])
    programs = [{"program.star": text.replace(str(dose), str(other), 1)} for other in proposals(ctx, dose)]
    scores = [ctx.evaluate(program)["mean"] for program in programs]
    answer = {"program": programs[select(scores)]} if "program" in ctx.editable else {}
    if "improver" in ctx.editable and ctx.attempt == 2:
        answer["improver"] = {"improver.star": revised(ctx.improver["improver.star"])}
    return answer
