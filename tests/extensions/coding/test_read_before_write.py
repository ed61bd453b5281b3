import pytest
from scripted import call

from tyke.agent.session import Session
from tyke.config.options import Options

WRITE = call("write_file", path="f", content="new")


@pytest.mark.parametrize(
    ("first", "sent_back"),
    [
        ([], True),
        ([call("read", path="f")], False),
        ([call("edit_file", path="f", line=1, new_text="edited")], False),
        ([call("write_file", path="f", content="more", append="true")], False),
        ([call("delete_file", path="f")], False),
    ],
)
def test_an_overwrite_of_what_was_never_read_is_sent_back_once(server, ws, first, sent_back):
    (ws / "f").write_text("one\n")
    server.script(*first, WRITE, WRITE, "ok")
    Session(Options("coder", ws, mode="yolo")).send("go")
    assert ("have not read it" in str(server.requests[-1])) == sent_back
    assert (ws / "f").read_text() == "new"
