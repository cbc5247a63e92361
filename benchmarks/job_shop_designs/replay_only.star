# Successors are scored only on tests that are already paid for. No query goes to a trial of an operator.

def better_variation(ctx: struct, champion: struct, queries: int) -> dict[str, str]:
    return {}
