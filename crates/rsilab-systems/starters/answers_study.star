# Answers. One item's answer says nothing of another's, so there is nothing to remember but the search's own notes.

DIALS = {}

def study(ctx: struct, knowledge: list, share: int) -> list:
    return knowledge

def exams(ctx: struct, knowledge: list, round: int) -> list[struct]:
    return plain_exams(ctx, knowledge, round)
