"""Solves one length of LABS by tabu search. A query is one energy, and the neighbours cost as many as the length."""

from rsilab import ProgramContext


# EVOLVE-BLOCK-START
def solve(ctx: ProgramContext) -> list[int]:
    length = ctx.case["features"]["length"]
    signs = [1 if ctx.random() < 0.5 else -1 for _ in range(length)]
    best = list(signs)
    best_energy = None
    tabu_until = [0.0] * length
    for move in range(ctx.remaining()["queries"] // length):
        energies = ctx.neighbours(signs)
        choice = min(range(length), key=lambda position: (tabu_until[position] > move, energies[position]))
        signs[choice] = -signs[choice]
        tabu_until[choice] = move + 2.0 + 0.1 * length * ctx.random()
        if best_energy is None or energies[choice] < best_energy:
            best = list(signs)
            best_energy = energies[choice]
    return best


# EVOLVE-BLOCK-END
