# Solves one length of LABS by local search: looks at all neighbours, flips one sign, and starts again when it stalls.
# The history, when there is one, holds the best sequences found at other lengths, which can seed a start.

WIDTH = 6

def cost_rule(change: float, recency: float, wear: float, edge: float, stall: float, noise: float) -> float:
    """Of the lowest neighbours, the one with the lowest value is taken. The last flip is never undone at once.

    change: in energy, scaled.  recency: 1 for a sign flipped two moves ago, falling to 0.  wear: how often it was flipped.
    edge: 0 in the middle, 1 at the ends.  stall: moves since this walk last improved, over the length.  noise: 0 to 1."""
    return change

def restart_rule(stall: float, excess: float, progress: float) -> float:
    """The search starts again above 0. excess: how far this walk's best is above the best so far, as a fraction."""
    return stall - 0.25

def solve(ctx: struct) -> list[int]:
    length = ctx.case["features"]["length"]
    memory = {entry.get("kind"): entry for entry in ctx.history if type(entry) == "dict"}
    dials = {"borrow": 0.5} | memory.get("dials", {})

    # A record at this very length would say nothing about how well the search does on a new one.
    records = [record["sequence"] for record in memory.get("records", {}).get("best", {}).values() if len(record["sequence"]) != length]
    nearest = sorted(records, key = lambda record: abs(len(record) - length))[:2]

    moves, unit = ctx.task["limits"]["queries"] // length, length * math.sqrt(length) / 8
    best, best_energy, signs = start(ctx, length, [], 0), math.inf, None
    for move in range(moves):
        if not signs:
            signs = start(ctx, length, nearest, dials["borrow"])
            flipped, flips, low, improved = [-length] * length, [0] * length, math.inf, move
        energies = ctx.neighbours(signs)
        order = sorted(energies)
        if order[0] < best_energy:
            best, best_energy = list(signs), order[0]
            best[energies.index(order[0])] *= -1
        if order[0] < low:
            low, improved = order[0], move
        stall, choice, lowest = (move - improved) / length, 0, math.inf
        for energy in order[:WIDTH]:
            i = energies.index(energy)
            energies[i] = -1
            if flipped[i] != move - 1:
                cost = cost_rule((energy - order[0]) / unit, 4 / (move - flipped[i] + 2), flips[i] / 2, abs(2 * i / length - 1), stall, ctx.random())
                if cost < lowest:
                    choice, lowest = i, cost
        signs[choice], flipped[choice] = -signs[choice], move
        flips[choice] += 1
        if restart_rule(stall, low / best_energy - 1, move / moves) > 0:
            signs = None
    return best

def start(ctx: struct, length: int, records: list, borrow: float) -> list[int]:
    """Random signs, around a remembered sequence if there is one to borrow."""
    signs = [1 if ctx.random() < 0.5 else -1 for _ in range(length)]
    if records and ctx.random() < borrow:
        record = records[int(ctx.random() * len(records))]
        shift = int(ctx.random() * (length - len(record)))
        return [record[i - shift] if 0 <= i - shift and i - shift < len(record) else signs[i] for i in range(length)]
    return signs
