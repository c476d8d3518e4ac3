import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        if self.path != "/v1/chat/completions":
            return self.send(404, {"error": {"message": "no such path"}})
        if self.headers["Authorization"] != "Bearer right-key":
            return self.send(401, {"error": {"message": "wrong key"}})
        answer = self.server.answer(request)
        if answer is TimeoutError:
            return self.server.closing.wait()
        if isinstance(answer, int):  # real servers quote the prompt in their errors
            return self.send(answer, {"error": {"message": request["messages"][-1]["content"]}})
        if isinstance(answer, bytes):
            return self.send(200, answer, "text/html")
        message = {"role": "assistant", "content": json.dumps(answer) if isinstance(answer, dict) else answer}
        if isinstance(answer, tuple):
            function = {"name": answer[0], "arguments": json.dumps(answer[1])}
            call = {"id": f"call{len(self.server.requests)}", "type": "function", "function": function}
            message |= {"content": None, "tool_calls": [call]}
        choices = [{"index": 0, "finish_reason": "stop", "message": message}]
        return self.send(200, {"id": "1", "object": "chat.completion", "model": request["model"], "choices": choices})

    def send(self, status, body, kind="application/json"):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    def log_message(self, *arguments):
        pass


class Endpoint(ThreadingHTTPServer):
    """An OpenAI-compatible server on loopback that keeps every request.

    `answer(request)` gives the content (text, a dict or None), a (tool, arguments) call, an HTTP status,
    a raw page as bytes, or TimeoutError to hang.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests, self.closing = [], threading.Event()
        self.answer = self.sensibly

    @staticmethod
    def sensibly(request):
        text = request["messages"][-1]["content"]
        if "statistical routines" in text:
            return {"steps": [{"routine": "change_point", "series": ["creatinine"]}]}
        if "Reword" in text:
            return {"question": text.split("Question: ")[1].splitlines()[0]}
        return {"picks": []}


@pytest.fixture
def endpoint(monkeypatch):
    with Endpoint() as server:
        monkeypatch.setenv("OPENAI_API_KEY", "right-key")
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.closing.set()
        server.shutdown()
