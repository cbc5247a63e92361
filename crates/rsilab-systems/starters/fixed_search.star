# The `fixed-search` control. Every challenger is a few random edits of the starting program, drawn the same way from
# first to last; results decide only which one is kept. It has the starting improver's operators and tests.

def improve(ctx: struct) -> dict:
    left = ctx.remaining()
    champion, papers, marks = struct(program = ctx.program, dials = None), plain_exams(ctx, list(ctx.history), ctx.attempt), {}
    for _ in range(MAX_CHALLENGERS):
        if ctx.remaining()["queries"] <= left["queries"] - left["queries"] // left["attempts"]:
            break
        files = ctx.initial
        for _ in range(pick(ctx, [1, 1, 2, 3])):
            files = mutate(ctx, files, [1] * len(OPERATORS), []).files
        challenger = struct(program = files, dials = None)
        won = race(ctx, champion, challenger, papers, marks)
        if won == None:
            break
        if won:
            champion, marks = challenger, {}
    return {"program": champion.program}
