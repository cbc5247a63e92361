"""litellm, and DSPy on top of it. It logs the texts that it got, and then the tokens that it was told of."""

import asyncio
import os

import dspy
import litellm
import rsilab

ctx, model = rsilab.connect(), os.environ["RSILAB_MODEL"]
messages = [{"role": "user", "content": "Hello"}]
replies = [
    litellm.completion(f"openai/{model}", messages),
    litellm.completion(f"anthropic/{model}", messages, max_tokens=32),
    asyncio.run(litellm.acompletion(f"openai/{model}", messages, temperature=0)),
]
for reply in replies:
    ctx.log(reply.choices[0].message.content)

lm = dspy.LM(f"openai/{model}")
dspy.configure(lm=lm)
examples = [dspy.Example(question=f"Is {n} a number?").with_inputs("question") for n in range(3)]
for prediction in dspy.Predict("question -> answer").batch(examples, num_threads=3):
    ctx.log(prediction.answer)
tokens = [reply.usage.total_tokens for reply in replies] + [call["usage"]["total_tokens"] for call in lm.history]
ctx.commit(hypothesis=str(sum(tokens)))
