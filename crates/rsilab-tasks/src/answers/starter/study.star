# One case's answer says nothing about another's, so there is no knowledge to gather.

PARAMETERS = {}

def gather_knowledge(ctx: struct, knowledge: list, attempt_queries: int) -> list:
    return knowledge

def make_batches(ctx: struct, knowledge: list, round: int) -> list[struct]:
    return seeded_batches(ctx, knowledge, round)
