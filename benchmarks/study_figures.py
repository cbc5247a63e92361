"""Prints the figures of an assessed study, as docs/results.md quotes them."""

from typing import Any

from product import Lab


def without_ability_test(lab: Lab) -> None:
    lab.set("permitted_development_query_subcases", "[]")
    lab.set("protected_audit_subcases", "[]")


def interval(contrast: dict[str, Any]) -> str:
    if contrast["low"] is None:
        return f"{contrast['estimate']:+.4g}, with no interval"
    return f"{contrast['estimate']:+.4g} ({contrast['low']:+.4g} to {contrast['high']:+.4g}), {contrast['status']}"


def describe(name: str, report: dict[str, Any]) -> None:
    claims = report["claims"]
    overall = claims["overall_effect"]
    print(f"\n{name}: overall_effect {overall['status']}, {report['standing']}")
    print(f"  {overall['reasons'][0]}\n  {claims['recursive_use']['reasons'][0]}")
    print(f"  levelling: {report.get('levelling')}\n  start: {report['baseline']['final_mean']:.5g}")
    for arm, summary in report["arms"].items():
        queries, steps = (summary["spent"][resource] // summary["lineages"] for resource in ["queries", "steps"])
        curve = " ".join(f"{point['mean']:.5g}" for point in summary["curve"]["points"])
        print(f"  {arm}: {summary['final_mean']:.5g}, for {queries} queries and {steps} steps; development {curve}")
    for contrast in overall["contrasts"] + overall.get("follow_ups", []) + claims["improvement_ability"]["contrasts"]:
        print(f"  {contrast['a']} - {contrast['b']}: {interval(contrast)}", flush=True)
