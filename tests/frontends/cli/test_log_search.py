from tyke.agent.session import Session
from tyke.config.options import Options


def test_old_conversations_are_found_by_what_was_said(tyke, server, ws, tmp_path):
    def talk(folder, words, answer):
        server.script(answer)
        session = Session(Options("bob", folder))
        session.send(words)
        return session.conversation.path.stem

    bees = talk(ws, "Plan my week.", "Rest. " * 99 + "Inspect the hives on Friday. " + "Go. " * 99)
    talk(ws, "A haiku, please.", "Frost on the window.")
    (tmp_path / "other").mkdir()
    cafe = talk(tmp_path / "other", "Name my café.", "Bean There.")
    [line] = tyke("log", "--search", "hive", "inspection").stdout.splitlines()
    assert line.startswith(bees) and "Inspect the hives on Friday." in line
    missed = tyke("log", "--search", "cafe")
    assert (missed.returncode, missed.stdout) == (1, "") and "--all" in missed.stderr
    assert tyke("log", "--all", "--search", "cafe").stdout.startswith(cafe)
