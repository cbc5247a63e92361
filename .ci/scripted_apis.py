"""A scripted server on loopback that speaks chat completions, Responses, embeddings and Messages, and counts tokens."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]
ARGUMENTS = {"x": 1}


def agents_turn(messages: list[Json]) -> Json | None:
    """For the self-editing agent: it reads a file, edits it and stops. In itself it changes logic, once."""
    is_own = "strategy.py" in messages[0]["content"]
    path = "strategy.py" if is_own else "program.py"
    results = [message["content"] for message in messages if message["role"] == "tool"]
    if not results:
        return {"name": "read", "arguments": json.dumps({"path": path})}
    if len(results) > 1:
        return None
    if is_own:
        old, new = "Try {len(history)}.", "Try {len(history)}, after {sorted(filter(None, history))}."
    else:
        old = re.findall(r"X = \d+", results[0])[0]
        new = f"X = {int(old[4:]) + 1}"
    return {"name": "edit", "arguments": json.dumps({"path": path, "old": old, "new": new})}


def answer_to(request: Json) -> str:
    """DSPy asks for its answer in tags."""
    return "<answer>\nyes\n</answer>" if "<answer>" in json.dumps(request) else "yes"


def chat(request: Json) -> Json:
    message: Json = {"role": "assistant", "content": answer_to(request)}
    tools = [tool["function"]["name"] for tool in request.get("tools", [])]
    call = agents_turn(request["messages"]) if "edit" in tools else {"name": "add", "arguments": json.dumps(ARGUMENTS)}
    if tools and call:
        message |= {"content": None, "tool_calls": [{"id": "call", "type": "function", "function": call}]}
    choices = [{"index": n, "message": message, "finish_reason": "stop"} for n in range(request.get("n", 1))]
    return {"object": "chat.completion", "created": 1, "choices": choices}


def response(request: Json) -> Json:
    text = {"type": "output_text", "text": answer_to(request)}
    item: Json = {"type": "message", "role": "assistant", "content": [text]}
    if request.get("tools"):
        item = {"type": "function_call", "call_id": "call", "name": "add", "arguments": json.dumps(ARGUMENTS)}
    return {"object": "response", "status": "completed", "output": [item | {"id": "item"}]}


def message(request: Json) -> Json:
    thinking = {"type": "thinking", "thinking": "Hmm.", "signature": "signed"}
    call = {"type": "tool_use", "id": "call", "name": "add", "input": ARGUMENTS}
    content = [thinking, call] if request.get("tools") else [{"type": "text", "text": "yes"}]
    return {"type": "message", "role": "assistant", "content": content, "stop_reason": "end_turn"}


def embeddings(request: Json) -> Json:
    return {"data": [{"index": n, "embedding": [0.5]} for n in range(len(request["input"]))]}


class Server(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.billed: list[int] = []
        self.url = f"http://127.0.0.1:{self.server_address[1]}/v1"
        threading.Thread(target=self.serve_forever, daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    server: Server

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        route, sent = self.path.removeprefix("/v1/"), len(body) // 4
        reply: Json = {"input_tokens": sent}
        if route != "messages/count_tokens":
            received = 0 if route == "embeddings" else 3
            is_chat = route in ["chat/completions", "embeddings"]
            names = ["prompt_tokens", "completion_tokens"] if is_chat else ["input_tokens", "output_tokens"]
            usage = {names[0]: sent, names[1]: received, "total_tokens": sent + received}
            answer = {"chat/completions": chat, "responses": response, "messages": message, "embeddings": embeddings}
            reply = answer[route](json.loads(body)) | {"id": "reply", "model": "scripted", "usage": usage}
            self.server.billed.append(sent + received)
        text = json.dumps(reply).encode()
        self.send_response(200)
        self.send_header("content-length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    def log_message(self, *_: Any) -> None:
        pass
