"""An agent with tools and an ordinary client. It works on the task's program, and now and then on its own source."""

import json
from pathlib import Path
from typing import Any

import openai  # type: ignore[import-not-found, unused-ignore]
import rsilab
import strategy

MAX_TURNS = 8
TEXT = {"type": "string"}
TOOLS = {"read": {"path": TEXT}, "edit": {"path": TEXT, "old": TEXT, "new": TEXT}}


def use_tool(files: rsilab.Files, name: str, arguments: str) -> str:
    try:
        given = json.loads(arguments)
        text = files[given["path"]]
        if name == "read":
            return text
        if text.count(given["old"]) != 1:
            return "`old` must occur exactly once."
        files[given["path"]] = text.replace(given["old"], given["new"])
    except (KeyError, TypeError, ValueError) as error:
        return f"That failed: {error!r}. The files are {sorted(files)}."
    return "Done."


def edit_with_tools(client: Any, model: str, request: str, original: rsilab.Files) -> rsilab.Files:
    files = dict(original)
    tools = [
        {"type": "function", "function": {"name": name, "parameters": {"type": "object", "properties": properties}}}
        for name, properties in TOOLS.items()
    ]
    messages: list[Any] = [{"role": "user", "content": f"{request}\nThe files are {sorted(files)}."}]
    for _ in range(MAX_TURNS):
        message = client.chat.completions.create(model=model, messages=messages, tools=tools).choices[0].message
        if not message.tool_calls:
            break
        messages.append(message)
        for call in message.tool_calls:
            result = use_tool(files, call.function.name, call.function.arguments)
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    return files


def main() -> None:
    ctx, client = rsilab.connect(), openai.OpenAI()
    model = ctx.task["models"][0]
    best = ctx.evaluate(ctx.program)
    while True:
        if "improver" in ctx.editable and strategy.is_time_for_self(ctx.history):
            own = {"strategy.py": Path("strategy.py").read_text()}
            edited = edit_with_tools(client, model, strategy.self_request(ctx.history), own)
            # If this changes the agent, rsilab ends this process and starts the new one.
            ctx.commit(improver=ctx.improver | edited, remember=[None])
            continue
        child = edit_with_tools(client, model, strategy.request(ctx.task, best, ctx.history), ctx.program)
        try:
            scored = ctx.evaluate(child)
        except rsilab.BudgetSpent:
            return
        except rsilab.Refused as refusal:
            ctx.commit(failure=str(refusal))
            continue
        best, program = (scored, child) if strategy.accepts(scored, best) else (best, ctx.program)
        ctx.commit(program=program, remember=[scored["mean"]])


if __name__ == "__main__":
    main()
