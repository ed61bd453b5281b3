"""A model hub on loopback, and a random Llama that is small enough to run in any test."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from gguf.vocab import bytes_to_unicode

from tyke.core.events import Notice, RunIO
from tyke.models.embedded import convert, engine

TEMPLATE = (
    "{% for m in messages %}<s>{{ m.role }}\n{{ m.content }}</s>{% endfor %}"
    "{% if add_generation_prompt %}<s>assistant\n{% endif %}"
)


def llama_files(template=TEMPLATE, **changes):
    width, vocab = 64, [*bytes_to_unicode().values(), "Ġt", "<s>", "</s>"]
    config = {
        "architectures": ["LlamaForCausalLM"],
        "hidden_size": width,
        "intermediate_size": width,
        "num_attention_heads": 2,
        "num_hidden_layers": 1,
        "max_position_embeddings": 2048,
        "rms_norm_eps": 1e-5,
        "vocab_size": len(vocab),
        "bos_token_id": 257,
        "eos_token_id": 258,
    }
    tokenizer = {
        "pre_tokenizer": {"pretokenizers": [{"type": "Digits"}, {"type": "ByteLevel"}]},
        "model": {"vocab": {token: i for i, token in enumerate(vocab)}, "merges": [["Ġ", "t"]]},
        "added_tokens": [{"id": i, "content": vocab[i], "special": True} for i in (257, 258)],
    }
    square = [f"self_attn.{x}_proj" for x in "qkvo"] + [
        f"mlp.{x}_proj" for x in ("gate", "up", "down")
    ]
    shapes = {f"model.layers.0.{name}": (width, width) for name in square}
    shapes |= {f"model.layers.0.{x}_layernorm": (width,) for x in ("input", "post_attention")}
    shapes |= {"model.norm": (width,), "model.embed_tokens": (len(vocab), width)}
    shapes |= {"lm_head": (len(vocab), width)}
    header, data, random = {}, b"", np.random.default_rng(0)
    for name, shape in shapes.items():
        values = random.normal(size=shape).astype("<f4")
        if name == "lm_head":  # it writes letters only, and never stops
            values[[not (token.isascii() and token.isalpha()) for token in vocab]] = 0
        raw = (values.view("<u4") >> 16).astype("<u2").tobytes()
        offsets = [len(data), len(data) + len(raw)]
        header[f"{name}.weight"] = {"dtype": "BF16", "shape": shape, "data_offsets": offsets}
        data += raw
    head = json.dumps(header).encode()
    return {
        "config.json": json.dumps(config | changes).encode(),
        "tokenizer.json": json.dumps(tokenizer).encode(),
        "tokenizer_config.json": json.dumps({"chat_template": template}).encode(),
        "model.safetensors": len(head).to_bytes(8, "little") + head + data,
    }


@pytest.fixture
def llama():
    return llama_files


@pytest.fixture
def make_gguf(tmp_path):
    def make(name="tiny.gguf", **changes):
        files = {}
        for file, data in llama_files(**changes).items():
            files[file] = tmp_path / file
            files[file].write_bytes(data)
        convert.convert(files, tmp_path / name, "Q8_0", lambda size: None)
        return tmp_path / name

    return make


@pytest.fixture(autouse=True)
def no_server_outlives_a_test(machine):
    yield
    for running in engine.running():
        running.stop()


@pytest.fixture(autouse=True)
def one_thread(machine, monkeypatch):
    """A tiny model's threads only wait for each other, above all on a busy machine."""
    monkeypatch.setenv("TYKE_ENGINE_THREADS", "1")


class Listener(RunIO):
    def __init__(self):
        self.events = []
        super().__init__(self.events.append)

    def said(self):
        return "\n".join(event.text for event in self.events if isinstance(event, Notice))


@pytest.fixture
def io():
    return Listener()


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.repos, self.downloads, self.requests = {}, [], 0
        self.refusal = 403  # for a repository that is not in `repos`
        self.cdn_refusals = 0  # so many downloads are sent to another host, which refuses them
        self.claimed_size, self.takes_ranges = None, True
        self.send = lambda out, data: out.write(data)

    def handle_error(self, request, client_address):
        pass  # clients are killed on purpose


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        hub.requests += 1
        parts = self.path.removeprefix("/api/models")[1:].split("/")
        file = parts[4:]
        files = hub.repos.get("/".join(parts[:2]))
        if "Authorization" in self.headers or self.path == "/expired":
            self.send_error(403 if self.path == "/expired" else 401)
            return
        if file and hub.cdn_refusals:
            hub.cdn_refusals -= 1
            self.send_response(302)
            self.send_header("Location", f"http://localhost:{hub.server_port}/expired")
            self.end_headers()
            return
        if files is None:
            self.send_error(hub.refusal)
            return
        data = files["/".join(file)] if file else json.dumps(self.tree(files)).encode()
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if hub.takes_ranges else 0
        self.send_response(206 if start else 200)
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(data) - 1}/{len(data)}")
        self.send_header("Content-Length", str(len(data) - start))
        self.send_header("ETag", hashlib.sha256(data).hexdigest())
        self.send_header("X-Repo-Commit", "0" * 40)
        self.end_headers()
        if not file:
            self.wfile.write(data)
        elif self.command == "GET":
            hub.downloads.append("/".join(file))
            hub.send(self.wfile, data[start:])

    do_HEAD = do_GET

    def tree(self, files):
        def entry(path, data):
            size = self.server.claimed_size or len(data)
            lfs = {"oid": hashlib.sha256(data).hexdigest(), "size": size, "pointerSize": 1}
            return {"type": "file", "path": path, "size": size, "oid": "0", "lfs": lfs}

        return [entry(*item) for item in files.items()]

    def log_message(self, *args):
        pass


@pytest.fixture
def hub(monkeypatch):
    with Hub() as hub:
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.server_port}")
        for name in ("HF_HOME", "HF_HUB_CACHE", "HF_TOKEN", "HF_HUB_OFFLINE"):
            monkeypatch.delenv(name, raising=False)
        yield hub
        hub.shutdown()
