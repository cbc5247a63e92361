"""OpenAI's client in each of its APIs. It logs the texts that it got, and then the tokens that it was told of."""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor

import openai
import rsilab

ctx, client, model = rsilab.connect(), openai.OpenAI(), os.environ["RSILAB_MODEL"]
tokens = []


def asking(text):
    return {"model": model, "messages": [{"role": "user", "content": text}]}


def note(text, usage):
    tokens.append(usage.total_tokens)
    ctx.log(text)


def chat(reply):
    note(reply.choices[0].message.content, reply.usage)


async def together():
    client = openai.AsyncOpenAI()
    return await asyncio.gather(*(client.chat.completions.create(**asking(f"Task {n}")) for n in range(2)))


assert [listed.id for listed in client.models.list()] == [model]
for reply in ThreadPoolExecutor().map(lambda n: client.chat.completions.create(**asking(f"Thread {n}")), range(2)):
    chat(reply)
for reply in asyncio.run(together()):
    chat(reply)
with client.chat.completions.stream(**asking("Stream"), stream_options={"include_usage": True}) as stream:
    chat(stream.current_completion_snapshot if list(stream) else None)

first = client.responses.create(model=model, input="Hello")
note(first.output_text, first.usage)
with client.responses.stream(model=model, input="More", previous_response_id=first.id) as stream:
    text = "".join(event.delta for event in stream if event.type == "response.output_text.delta")
    assert text == stream.get_final_response().output_text
    note(text, stream.get_final_response().usage)

if os.environ["SCRIPTED"] == "yes":
    tool = {"name": "add", "parameters": {"type": "object"}}
    tools = [{"type": "function", "function": tool | {"strict": True}}]
    with client.chat.completions.stream(**asking("Add"), tools=tools, stream_options={"include_usage": True}) as stream:
        reply = stream.get_final_completion()
    assert reply.choices[0].message.tool_calls[0].function.arguments == '{"x": 1}'
    tokens.append(reply.usage.total_tokens)
    with client.responses.stream(model=model, input="Add", tools=[{"type": "function"} | tool]) as stream:
        reply = stream.get_final_response()
    assert reply.output[-1].arguments == '{"x": 1}'
    tokens.append(reply.usage.total_tokens)
    reply = client.chat.completions.create(**asking([{"type": "image_url", "image_url": {"url": "data:,"}}]), n=3)
    assert len(reply.choices) == 3
    tokens.append(reply.usage.total_tokens)
    reply = client.embeddings.create(model=model, input=["a", "b"])
    assert [item.embedding for item in reply.data] == [[0.5], [0.5]]
    tokens.append(reply.usage.total_tokens)
    try:
        client.responses.create(model=model, input="Search", tools=[{"type": "web_search"}])
        raise AssertionError("the provider's tool was passed on")
    except openai.BadRequestError as error:
        assert "web_search" in error.message
ctx.commit(hypothesis=str(sum(tokens)))
