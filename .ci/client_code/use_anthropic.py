"""Anthropic's client. It logs the texts that it got, and then the tokens that it was told of."""

import asyncio
import os

import anthropic
import rsilab

ctx, client, model = rsilab.connect(), anthropic.Anthropic(), os.environ["RSILAB_MODEL"]
tokens = []


def asking(text):
    return {"model": model, "messages": [{"role": "user", "content": text}]}


def note(reply):
    usage = reply.usage
    tokens.append(usage.input_tokens + (usage.cache_read_input_tokens or 0) + usage.output_tokens)
    ctx.log(reply.content[-1].text if reply.content[-1].type == "text" else "yes")
    return reply


assert [listed.id for listed in client.models.list()] == [model]
assert client.messages.count_tokens(**asking("Hello")).input_tokens > 0
note(client.messages.create(**asking("Hello"), max_tokens=32))
note(asyncio.run(anthropic.AsyncAnthropic().messages.create(**asking("Task"), max_tokens=32)))
with client.messages.stream(**asking("Stream"), max_tokens=32) as stream:
    assert "".join(stream.text_stream) == note(stream.get_final_message()).content[-1].text

if os.environ["SCRIPTED"] == "yes":
    tools = [{"name": "add", "input_schema": {"type": "object"}}]
    with client.messages.stream(**asking("Add"), max_tokens=32, tools=tools) as stream:
        thinking, call = note(stream.get_final_message()).content
    assert (thinking.thinking, thinking.signature, call.input) == ("Hmm.", "signed", {"x": 1})
    try:
        client.messages.create(**asking("Search"), max_tokens=32, tools=[{"type": "web_search_20250305", "name": "s"}])
        raise AssertionError("the provider's tool was passed on")
    except anthropic.BadRequestError as error:
        assert "web_search" in error.message
ctx.commit(hypothesis=str(sum(tokens)))
