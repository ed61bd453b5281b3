"""Using what the machine has: its limits, a graphics card, and a llama-server of the user's."""

import os
import shutil
import signal
import sys
import time
from argparse import Namespace
from pathlib import Path

import pytest

from tyke.core.errors import ModelError, UsageError
from tyke.core.messages import user
from tyke.core.model import Request
from tyke.frontends.cli import doctor
from tyke.models.embedded import Embedded, engine, hardware

PROGRAM = shutil.which("llama-server")
needs_program = pytest.mark.skipif(not PROGRAM, reason="llama-server is not installed")
REQUEST = Request([("agent", "Be kind. " * 20)], [user("hi")], temperature=0, max_tokens=4)


def configure(text):
    (home := Path(os.environ["TYKE_HOME"])).mkdir(exist_ok=True)
    (home / "config.toml").write_text(text)


@pytest.mark.skipif(sys.platform != "linux", reason="control groups are Linux's")
def test_a_containers_limits_count(tmp_path, monkeypatch):
    monkeypatch.setattr(hardware, "CGROUP", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(64))
    (tmp_path / "cpu.max").write_text("max 100000\n")
    (tmp_path / "memory.max").write_text("max\n")
    assert hardware.cores() == 64 and hardware.memory() > 1000
    (tmp_path / "cpu.max").write_text("150000 100000\n")
    (tmp_path / "memory.max").write_text("1000\n")
    assert (hardware.cores(), hardware.memory()) == (2, 1000)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads Linux's files")
@pytest.mark.parametrize(("threads", "fast"), [(1, True), (2, False)])
def test_a_cores_second_thread_does_not_count(threads, fast, tmp_path, monkeypatch):
    for name in ("CGROUP", "CPUS"):
        monkeypatch.setattr(hardware, name, tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(8))
    for number in range(8):
        (folder := tmp_path / f"cpu{number}/topology").mkdir(parents=True)
        (folder / "thread_siblings_list").write_text(str(number // threads))
    assert hardware.is_fast() == fast


def test_a_processor_without_avx2_is_named_before_any_download(hub, io, tmp_path, monkeypatch):
    monkeypatch.setattr(hardware, "CPU_INFO", tmp_path / "cpuinfo")
    hardware.CPU_INFO.write_text("processor\t: 0\nflags\t\t: fpu sse4_2 avx\n")
    with pytest.raises(ModelError, match=r"AVX2.*Ollama"):
        Embedded(None).connect(io)
    assert not hub.requests
    hardware.CPU_INFO.write_text("processor\t: 0\nFeatures\t: fp asimd\n")  # ARM
    assert engine.require() == ""


@pytest.mark.parametrize(
    ("address", "kind", "vendor", "build"),
    [
        ("0000:01:00.0", "0x030200", "0x10de", "/cu1"),
        ("0000:03:00.0", "0x030000", "0x1002", "/vulkan"),
        ("0000:00:02.0", "0x030000", "0x8086", None),  # built into the processor
        ("0000:01:00.1", "0x040300", "0x10de", None),  # sound
    ],
)
def test_the_doctor_gives_the_command_for_an_unused_gpu(
    address, kind, vendor, build, tmp_path, ws, monkeypatch, capsys
):
    (device := tmp_path / "pci" / address).mkdir(parents=True)
    (device / "class").write_text(f"{kind}\n")
    (device / "vendor").write_text(f"{vendor}\n")
    monkeypatch.setattr(hardware, "PCI", device.parent)
    monkeypatch.setattr(hardware.shutil, "which", lambda name, **_: None)
    doctor.main(Namespace(fix=False, cwd=ws, model=None, verbose=False))
    commands = [line for line in capsys.readouterr().out.splitlines() if "pip install" in line]
    assert [build in line and sys.executable in line for line in commands] == [True] * bool(build)


@needs_program
def test_a_llama_server_of_the_users_needs_no_wheel_and_ends_with_the_engine(
    make_gguf, io, monkeypatch
):
    monkeypatch.setitem(sys.modules, "xllamacpp", None)
    model = Embedded(str(make_gguf()), llama_server="llama-server")
    first = model.reply(REQUEST, io)
    ends = [lambda: running.stop(), lambda: os.kill(server.pid, signal.SIGKILL)]
    for end in ends[: 1 + (sys.platform == "linux")]:
        (running,) = engine.running()
        server = running.find()
        with pytest.raises(ModelError, match="Invalid API Key"):
            engine.call(server._replace(key="wrong"), "/tokenize", {}, io.cancel)
        end()
        time.sleep(0.3)
        with pytest.raises(ModelError, match="did not answer"):
            engine.call(server, "/props", None, io.cancel)
        io.events.clear()
        assert model.reply(REQUEST, io).text == first.text and "restore" in io.said()


@needs_program
def test_only_config_toml_can_name_the_program(tyke, ws, make_gguf):
    def program_of_a_run(*words):
        tyke(*words, "-m", f"local:{path}", "--tools", "none", "Say hello.")
        programs = [running.launch.program for running in engine.running()]
        for running in engine.running():
            running.stop()
        return programs

    path = make_gguf(max_position_embeddings=512)
    (ws / ".env").write_text(f"llama_server={PROGRAM}\nTYKE_LLAMA_SERVER={PROGRAM}\n")
    (ws / "bob.md").write_text(f"---\nllama_server: {PROGRAM}\n---\nBe kind.\n")
    assert PROGRAM not in program_of_a_run("bob.md") and program_of_a_run() == [""]
    configure(f"llama_server = '{PROGRAM}'")
    assert program_of_a_run() == [PROGRAM] and PROGRAM in tyke("doctor").stdout


@pytest.mark.parametrize("name", ["no-such-program", "./server"])
def test_a_program_that_is_missing_or_in_the_workspace_is_refused(name, ws, io, monkeypatch):
    (ws / "server").touch(0o755)
    monkeypatch.chdir(ws)
    with pytest.raises(UsageError, match=f'llama_server in config.toml is "{name}"'):
        Embedded("a/b", llama_server=name).connect(io)


def test_a_program_that_fails_is_quoted(make_gguf, tmp_path, io):
    (program := tmp_path / "server").write_text("#!/bin/sh\necho 'error: no libcuda' >&2; exit 1")
    program.chmod(0o755)
    with pytest.raises(ModelError, match=r"could not load.*no libcuda"):
        Embedded(str(make_gguf()), llama_server=str(program)).connect(io)
