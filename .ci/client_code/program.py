"""A program that asks twice at once."""

import asyncio

import openai


async def ask_twice():
    client = openai.AsyncOpenAI()
    questions = [[{"role": "user", "content": f"Question {n}"}] for n in range(2)]
    return await asyncio.gather(*(client.chat.completions.create(model="any", messages=it) for it in questions))


def solve(ctx):
    return asyncio.run(ask_twice())[1].choices[0].message.content
