"""A model that answers Claude Code, Codex and Gemini CLI with scripted tool calls.

    model.py STEPS LOG COMMAND...

It serves on a fixed port of the loopback while COMMAND runs, so start it in a network namespace.
STEPS is a JSON list of [tool, arguments]. Each request is added to LOG as a line of JSON.
"""

import json
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

PORT = 8471
PATIENCE = 240
LAST_WORDS = "all steps are done"

Json = dict[str, Any]
Step = tuple[str, Json] | None

steps: list[tuple[str, Json]] = []


def anthropic(step: Step, number: int) -> list[Json]:
    block: Json = {"type": "text", "text": ""}
    delta = {"type": "text_delta", "text": LAST_WORDS}
    if step:
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": step[0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step[1])}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{number}", "role": "assistant", "model": "mock", "usage": usage}
    ending = {"stop_reason": "tool_use" if step else "end_turn"}
    return [
        {"type": "message_start", "message": {**message, "type": "message", "content": []}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": ending, "usage": usage},
        {"type": "message_stop"},
    ]


def openai(step: Step, number: int) -> list[Json]:
    text = [{"type": "output_text", "text": LAST_WORDS}]
    item: Json = {"type": "message", "role": "assistant", "content": text}
    if step:
        call = {"call_id": f"call_{number}", "name": step[0], "arguments": json.dumps(step[1])}
        item = {"type": "function_call", **call}
    return [
        {"type": "response.created", "response": {"id": f"resp_{number}"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": f"resp_{number}"}},
    ]


def google(step: Step, _number: int) -> list[Json]:
    part = {"functionCall": {"name": step[0], "args": step[1]}} if step else {"text": LAST_WORDS}
    content = {"role": "model", "parts": [part]}
    return [{"candidates": [{"content": content, "finishReason": "STOP"}]}]


# A part of the path, what marks a tool's result in a request, and the events of an answer.
DIALECTS = [
    ("/messages", '"type": "tool_result"', anthropic),
    ("/responses", '"type": "function_call_output"', openai),
    (":streamGenerateContent", '"functionResponse":', google),
]


def next_step(request: Json, done: int) -> Step:
    """An agent also asks for such things as a title, and then offers no tools."""
    if done >= len(steps) or '"tools": [{' not in json.dumps(request):
        return None
    tool, arguments = steps[done]
    if "session_id" in arguments:
        sessions = re.findall(r"session ID (\d+)", json.dumps(request))
        arguments = {**arguments, "session_id": int(sessions[-1]) if sessions else 0}
    return tool, arguments


class Model(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self) -> None:
        # This makes Codex go on without a WebSocket.
        self.send_error(426 if self.headers["upgrade"] else 404)

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        with open(sys.argv[2], "a") as log:
            log.write(json.dumps({"headers": dict(self.headers), "body": request}) + "\n")
        for path, mark, events in DIALECTS:
            if path in self.path:
                done = json.dumps(request).count(mark)
                return self.stream(events(next_step(request, done), done))
        self.send_error(404)

    def stream(self, events: list[Json]) -> None:
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("connection", "close")
        self.end_headers()
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


if __name__ == "__main__":
    steps = json.loads(sys.argv[1])
    server = ThreadingHTTPServer(("127.0.0.1", PORT), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    sys.exit(subprocess.run(sys.argv[3:], timeout=PATIENCE, check=False).returncode)
