# Solves one length of LABS by local search: looks at all neighbours, flips one sign, and starts again when it stalls.
# The history, when there is one, holds the best sequences found at other lengths, which can seed a start.

NEIGHBOURS_CONSIDERED = 6

def cost_rule(change: float, recency: float, flip_count: float, edge: float, stall: float, noise: float) -> float:
    """Of the lowest neighbours, the one with the lowest value is taken. The last flip is never undone at once.

    change:     its energy above the lowest neighbour's, scaled
    recency:    1 for a sign flipped two moves ago, falling to 0
    flip_count: how often this walk has flipped the sign, halved
    edge:       0 in the middle of the sequence, 1 at its ends
    stall:      moves since this walk last improved, divided by the length
    noise:      uniform from 0 to 1"""
    return change

def restart_rule(stall: float, excess: float, progress: float) -> float:
    """The search starts again above 0. excess: how far this walk's best is above the best so far, as a fraction."""
    return stall - 0.25

def solve(ctx: struct) -> list[int]:
    length = ctx.case["features"]["length"]
    entries = {entry.get("kind"): entry for entry in ctx.history if type(entry) == "dict"}
    parameters = {"borrow": 0.5} | entries.get("dials", {})

    # Skip the record for this length: reusing it would say nothing about how the search does on a new one.
    records = [record["sequence"] for record in entries.get("records", {}).get("best", {}).values() if len(record["sequence"]) != length]
    nearest = sorted(records, key = lambda record: abs(len(record) - length))[:2]

    moves = ctx.task["limits"]["queries"] // length
    energy_scale = length * math.sqrt(length) / 8
    best = start(ctx, length, [], 0)
    best_energy = math.inf
    signs = None
    for move in range(moves):
        if not signs:
            signs = start(ctx, length, nearest, parameters["borrow"])
            flipped_at = [-length] * length
            flips = [0] * length
            walk_best = math.inf
            improved_at = move
        energies = ctx.neighbours(signs)
        sorted_energies = sorted(energies)
        if sorted_energies[0] < best_energy:
            best = list(signs)
            best_energy = sorted_energies[0]
            best[energies.index(sorted_energies[0])] *= -1
        if sorted_energies[0] < walk_best:
            walk_best = sorted_energies[0]
            improved_at = move
        stall = (move - improved_at) / length
        choice = 0
        lowest_cost = math.inf
        for energy in sorted_energies[:NEIGHBOURS_CONSIDERED]:
            i = energies.index(energy)
            energies[i] = -1  # So that `index` finds the next of equal energies.
            if flipped_at[i] != move - 1:
                change = (energy - sorted_energies[0]) / energy_scale
                recency = 4 / (move - flipped_at[i] + 2)
                edge = abs(2 * i / length - 1)
                cost = cost_rule(change, recency, flips[i] / 2, edge, stall, ctx.random())
                if cost < lowest_cost:
                    choice = i
                    lowest_cost = cost
        signs[choice] = -signs[choice]
        flipped_at[choice] = move
        flips[choice] += 1
        if restart_rule(stall, walk_best / best_energy - 1, move / moves) > 0:
            signs = None
    return best

def start(ctx: struct, length: int, records: list, borrow: float) -> list[int]:
    """Random signs. With the chance `borrow`, one of the records is copied into them at a random offset."""
    signs = [1 if ctx.random() < 0.5 else -1 for _ in range(length)]
    if records and ctx.random() < borrow:
        record = records[int(ctx.random() * len(records))]
        shift = int(ctx.random() * (length - len(record)))
        return [record[i - shift] if 0 <= i - shift and i - shift < len(record) else signs[i] for i in range(length)]
    return signs
