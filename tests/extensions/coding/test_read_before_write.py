import pytest

from tyke.agent.session import Session
from tyke.config.options import Options
from tyke.core.messages import ToolCall
from tyke.extensions.coding.read_before_write import ReadBeforeWrite

WRITE = ("write_file", {"content": "new"})
READ = ("read", {})
EDIT = ("edit_file", {"line": 1, "new_text": "edited"})
APPEND = ("write_file", {"content": "more", "append": "true"})


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ([], "have not read it"),
        ([READ], None),
        ([EDIT], None),
        ([APPEND], None),
        (["delete"], None),
        ([READ, "change"], "has changed"),
        ([READ, "change", EDIT], "has changed"),
        ([READ, "change", EDIT, READ], None),
    ],
)
def test_an_overwrite_of_what_was_not_seen_is_sent_back_once(ws, steps, cause):
    (file := ws / "f").write_text("one\n")
    options = Options(cwd=ws, mode="yolo", tools=("files",))
    session = Session(options, extensions=[ReadBeforeWrite()])

    def make(tool, args):
        with session.open_run() as run:
            return session.dispatch(ToolCall("c", tool, {"path": "f", **args}), run, preview=False)

    for step in steps:
        if step == "delete":
            file.unlink()
        elif step == "change":
            file.write_text("one\nthe person's\n")
        else:
            assert make(*step).status == "ok"
    if cause:
        assert cause in make(*WRITE).text and file.read_text() != "new"
    assert make(*WRITE).status == "ok" and file.read_text() == "new"
