import json
import random
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import gguf
import pytest

from tyke.core.cancel import Cancelled
from tyke.core.errors import ModelError
from tyke.core.events import Notice, Progress
from tyke.models.embedded import Embedded, gguf_path, hardware, names, store

WEIGHTS = b"GGUF" + bytes(2_000_000)
PULL = "from tyke.models.embedded import gguf_path; gguf_path('a/b')"


@pytest.fixture
def hub(hub):
    hub.repos["a/b"] = {"b-Q4_K_M.gguf": WEIGHTS, "b-Q8_0.gguf": b"GGUF"}
    return hub


def kept():
    return [
        path.name for path in store.folder().rglob("*") if path.is_file() and path.stat().st_size
    ]


def test_a_download_is_announced_shown_and_made_once_for_all_who_want_it(hub, io):
    with ThreadPoolExecutor() as pool:
        paths = set(pool.map(lambda _: gguf_path("a/b", io), range(3)))
    assert [path.read_bytes() for path in paths] == [WEIGHTS]
    assert hub.downloads == kept() == ["b-Q4_K_M.gguf"]
    assert "Downloading a/b (2 MB) from 127.0.0.1" in io.said()
    bars = [event for event in io.events if isinstance(event, Progress)]
    assert [bar.done == bar.total for bar in bars] == [False] * (len(bars) - 1) + [True]
    asked = hub.requests
    assert {gguf_path("a/b:Q4_K_M"), gguf_path("a/b", offline=True)} == paths
    assert hub.requests == asked
    assert store.installed() == {"a/b": len(WEIGHTS)}


def test_offline_asks_the_hub_nothing(hub):
    with pytest.raises(ModelError, match=r"--offline.*tyke models --pull local:a/b"):
        gguf_path("a/b", offline=True)
    assert hub.requests == 0


LARGE = b"GGUF" + random.Random(0).randbytes(12_000_000)  # the hub's client writes 10 MB at a time


@pytest.fixture
def cut_off(hub, io):
    """A download that was cancelled near its end. Gives the sizes that the hub sends later."""
    hub.repos["a/b"] = {"b-Q4_K_M.gguf": LARGE}
    released, sent = threading.Event(), []

    def stall(out, data):
        out.write(data[:-1000])
        while not store.unfinished() and not released.wait(0.02):
            pass
        io.cancel.cancel()
        released.wait(60)

    hub.send = stall
    try:
        with pytest.raises(Cancelled):
            gguf_path("a/b", io)
    finally:
        released.set()
    assert not store.find("a/b") and not store.installed()
    hub.send = lambda out, data: sent.append(len(data)) or out.write(data)
    return sent


@pytest.mark.parametrize("ranges", [True, False])
def test_a_download_that_was_cut_off_resumes_if_the_hub_allows(hub, cut_off, ranges):
    hub.takes_ranges, have = ranges, store.unfinished()["a/b"]
    assert gguf_path("a/b").read_bytes() == LARGE
    assert cut_off == [len(LARGE) - have * ranges] and kept() == ["b-Q4_K_M.gguf"]


def test_the_start_of_a_file_that_the_hub_has_replaced_is_thrown_away(hub, cut_off):
    hub.repos["a/b"] = {"b-Q4_K_M.gguf": WEIGHTS}
    assert gguf_path("a/b").read_bytes() == WEIGHTS and kept() == ["b-Q4_K_M.gguf"]


def test_an_unfinished_download_is_listed_and_can_be_removed(cut_off, tyke):
    assert re.search(r"local:a/b +\d+ MB +unfinished", tyke("models").stdout)
    assert tyke("models", "--remove", "local:a/b").returncode == 0 and not kept()


def test_what_a_killed_download_left_is_never_used_and_is_cleared(hub):
    left = store.folder() / "a/b/.draft-0/b-Q4_K_M.gguf"
    left.parent.mkdir(parents=True)
    left.write_bytes(WEIGHTS[:1000])
    assert not store.find("a/b") and not store.installed()
    assert gguf_path("a/b").read_bytes() == WEIGHTS
    assert not left.parent.exists()


def test_a_damaged_download_is_not_kept(hub):
    hub.send = lambda out, data: out.write(data[:-1] + b"!")
    with pytest.raises(ModelError, match="damaged"):
        gguf_path("a/b")
    assert not kept()


def test_a_model_too_large_for_the_disk_is_refused_before_it_is_fetched(hub):
    hub.claimed_size = 10**16
    with pytest.raises(ModelError, match=r"No room.*it takes.*free"):
        gguf_path("a/b")
    assert not hub.downloads


def test_a_disk_that_fills_up_leaves_nothing(hub):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6)); "
    run = subprocess.run([sys.executable, "-c", limit + PULL], capture_output=True, text=True)
    assert "No room for the model" in run.stderr
    assert not kept()


def test_a_quantisation_that_is_not_there_gets_those_that_are(hub):
    with pytest.raises(ModelError, match=r"It has b-Q4_K_M.gguf, b-Q8_0.gguf"):
        gguf_path("a/b:Q5_0")


def test_a_refused_default_falls_back_once_and_is_remembered(hub, llama, io):
    hub.repos[names.FALLBACK] = llama()
    assert Embedded(None).name == "local:default"
    path = gguf_path(None, io)
    assert path.name == f"{names.FALLBACK.partition('/')[2]}-Q8_0.gguf"
    assert gguf.GGUFReader(path).fields["tokenizer.ggml.pre"].contents() == "smollm"
    assert sorted(kept()) == [path.name, "refused"]  # the safetensors are gone
    warnings = [e.text for e in io.events if isinstance(e, Notice) and e.level == "warn"]
    assert len(warnings) == 1 and names.preferred() in warnings[0]
    asked = hub.requests
    assert gguf_path(None) == path and hub.requests == asked
    assert Embedded(None).name == f"local:{names.FALLBACK}"

    hub.repos[names.parse(names.preferred()).repo] = hub.repos["a/b"]
    assert gguf_path(names.preferred()) == gguf_path(None)


def test_a_stale_token_does_not_bar_a_public_model(hub, io, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_expired")
    assert gguf_path("a/b", io).is_file() and "refused your Hugging Face token" in io.said()


def test_a_refusal_by_the_cdn_is_tried_again_and_never_starts_the_fallback(hub, llama):
    hub.repos[names.parse(names.preferred()).repo] = hub.repos["a/b"]
    hub.repos[names.FALLBACK], hub.cdn_refusals = llama(), 4
    with pytest.raises(ModelError, match="localhost, which has its files, answered 403"):
        gguf_path(None)
    assert not hub.downloads
    assert gguf_path(None) == store.find(names.preferred()) and not hub.cdn_refusals


def put(name):
    (home := store.folder() / names.parse(name).repo).mkdir(parents=True)
    (home / "m-Q4_K_M.gguf").write_bytes(b"GGUF")


def test_an_earlier_fallback_stays_until_the_present_one_is_pulled(monkeypatch):
    monkeypatch.setattr(names, "FALLBACK", names.SMOLLM3)
    put(names.SMOLLM2)
    (store.folder() / "refused").touch()
    assert store.default() == names.SMOLLM2
    put(names.SMOLLM3)
    assert store.default() == names.SMOLLM3


def test_the_larger_default_needs_memory_as_well_as_cores_unless_it_is_already_here(monkeypatch):
    monkeypatch.setattr(hardware, "physical_cores", lambda: 8)
    monkeypatch.setattr(hardware, "memory", lambda: 16e9)
    assert store.default() == names.LARGE
    monkeypatch.setattr(hardware, "memory", lambda: 8e9)
    assert store.default() == names.SMALL
    put(names.LARGE)
    assert store.default() == names.LARGE


def test_smollm3_is_converted_from_its_shards_to_four_bits(hub, llama):
    files = hub.repos["c/d"] = llama(architectures=["SmolLM3ForCausalLM"])
    files["tokenizer.json"] = files["tokenizer.json"].replace(b"Digits", b"Split")
    weights = files.pop("model.safetensors")
    length = int.from_bytes(weights[:8], "little")
    header = list(json.loads(weights[8 : 8 + length]).items())
    for shard in (0, 1):
        head = json.dumps(dict(header[shard::2])).encode()
        data = len(head).to_bytes(8, "little") + head + weights[8 + length :]
        files[f"model-0000{shard + 1}-of-00002.safetensors"] = data
    model = gguf.GGUFReader(gguf_path("c/d"))
    assert kept() == ["d-Q4_0.gguf"] and len(model.tensors) == len(header)
    assert model.fields["general.architecture"].contents() == "smollm3"
    assert model.fields["tokenizer.ggml.pre"].contents() == "smaug-bpe"


def test_a_hub_that_is_down_is_no_reason_to_fall_back():
    with pytest.raises(ModelError, match=r"Could not fetch .*Qwen.*Check the network"):
        gguf_path(None)
    assert store.default() == names.preferred()


def test_a_named_model_that_is_refused_is_not_replaced(hub):
    with pytest.raises(ModelError, match=r"refused c/d \(HTTP 403\).*HF_TOKEN"):
        gguf_path("c/d")


def test_another_architecture_is_refused_by_name_before_its_weights_are_fetched(hub, llama):
    hub.repos["c/d"] = llama(architectures=["Qwen3ForCausalLM"])
    with pytest.raises(ModelError, match="c/d is a Qwen3ForCausalLM"):
        gguf_path("c/d")
    assert "model.safetensors" not in hub.downloads
