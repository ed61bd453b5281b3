"""Guided mode's orders: each changes what it is about, and nothing else."""

import pytest
from scripted import reply

LOG = "GET /login 200\nGET /home 200\nPOST /login 401\n"


@pytest.fixture(autouse=True)
def files(ws):
    (ws / "a.ini").write_text("[web]\nport = 1\n\n[mail]\nport = 1\n")
    (ws / "list.txt").write_text("eggs\nmilk\n")
    (ws / "server.log").write_text(LOG)


def meant(*steps):
    """Both votes for an order, and its plan. A step is given with the word that it follows."""

    def tagged(task):
        for step in steps[:-1]:
            word, name = step.split()
            task = task.replace(f"{word} ", f"{word} [{name}] ", 1)
        return f"{task} [{steps[-1]}]"

    return "change", "to", tagged


def edit(old, new, path="a.ini"):
    return [{"path": path, "old_text": old, "new_text": new}]


def test_an_edit_is_held_to_the_named_file_and_its_lines(guided, ws):
    text = guided("mail port 2 in a.ini", *meant("edit"), edit("port = 1 #5", "port = 2"))
    assert (ws / "a.ini").read_text() == "[web]\nport = 1\n\n[mail]\nport = 2\n"
    assert text == "Changed line 5 of a.ini."
    assert not guided.allows(3, edit("eggs", "", "list.txt"))
    assert not guided.allows(3, edit("host = 1", ""))


def test_a_correction_goes_to_the_same_file(guided, ws):
    guided("web port 2 in a.ini", *meant("edit"), edit("port = 1", "port = 2"))
    guided("no, 3", "web port 3", *meant("edit"), edit("port = 2", "port = 3"))
    assert (ws / "a.ini").read_text().startswith("[web]\nport = 3\n")


def test_thanks_does_not_repeat_the_order(guided, ws):
    tea = [{"path": "list.txt", "content": "tea\n"}]
    guided("add tea to list.txt", *meant("append"), tea)
    guided("ta", "add tea to list.txt", "answer", words="Welcome.")
    assert guided.shown(1) == "Task: ta"
    assert (ws / "list.txt").read_text() == "eggs\nmilk\ntea\n"


def test_a_doubted_order_is_answered_as_a_question(guided, ws):
    said = {"quote": "milk", "answer": "Yes"}
    text = guided("milk should be in list.txt", "change", "whether", said, "yes")
    assert text.startswith("Yes\n")
    assert (ws / "list.txt").read_text() == "eggs\nmilk\n"


def test_a_command_that_answers_a_question_changes_nothing(guided, ws):
    command = [{"command": "rm list.txt"}]
    guided("what would tidying do?", "answer run", command, "whether", words="Failed.")
    assert (ws / "list.txt").exists()


def test_saving_from_a_file_never_edits_it(guided, ws):
    task = "save just the /login lines from server.log to login.log"
    guided(task, *meant("server.log extract", "remove_line"), {"text": "/login", "keep": True})
    assert (ws / "login.log").read_text() == "GET /login 200\nPOST /login 401\n"
    assert (ws / "server.log").read_text() == LOG


def test_an_order_that_names_a_new_file_is_about_that_one(guided, ws):
    cut, made = [{"path": "list.txt", "old_text": "eggs"}], [{"path": "b.txt", "content": "eggs"}]
    guided("first line of list.txt into b.txt", *meant("remove_line"), cut, made)
    assert [(ws / name).read_text() for name in ("list.txt", "b.txt")] == ["eggs\nmilk\n", "eggs"]


def test_a_name_that_is_only_text_makes_no_file(guided, ws):
    guided("web port is shop.example in a.ini", *meant("edit"), edit("port = 1", "shop.example"))
    assert "shop.example" in (ws / "a.ini").read_text() and not (ws / "shop.example").exists()


def test_rows_are_saved_by_a_query(guided, ws):
    (ws / "bank.csv").write_text("shop,amount\nKiosk,2\nPump,40\n")
    sql = "SELECT * FROM t WHERE amount > 20"
    guided("save those over 20 in bank.csv to big.csv", *meant("extract"), sql)
    assert (ws / "big.csv").read_text("utf-8-sig").split() == ["shop,amount", "Pump,40"]


def test_a_file_that_is_there_is_added_to_and_not_replaced(guided, ws):
    guided("put tea in list.txt", *meant("create"), [{"path": "list.txt", "content": "tea\n"}])
    assert (ws / "list.txt").read_text() == "eggs\nmilk\ntea\n"


def test_a_part_of_a_file_is_removed_and_not_the_file(guided, ws):
    cut = [{"path": "list.txt", "old_text": "milk"}]
    guided("delete milk from list.txt", *meant("delete_file"), [], cut)
    assert (ws / "list.txt").read_text() == "eggs\n"


def test_an_order_about_no_known_file_asks_which(guided):
    assert "which file" in guided("get rid of it", *meant("delete_file"))


def test_a_pattern_is_offered_only_if_the_task_speaks_of_such_files(guided, ws):
    guided("move the logs into old", *meant("move"), [{"path": "*.log", "to": "old/"}])
    assert (ws / "old/server.log").exists()
    assert not guided.allows(3, [{"path": "*.txt", "to": "old/"}])


def test_a_failed_step_ends_the_order_and_is_owned_up_to(guided, ws):
    copy = [{"path": "list.txt", "to": "../out.txt"}]
    text = guided(
        "copy list.txt up, then delete it", *meant("up, copy", "delete_file"), copy, mode="plan"
    )
    assert "Not done." in text and "delete_file" in text and text.endswith("No file was changed.")
    assert (ws / "list.txt").exists()


def test_a_sum_is_worked_out_before_it_is_saved(guided, ws):
    made = [{"path": "n.txt", "content": "372"}]
    guided("store 12*31 in n.txt", *meant("12*31 calc", "create"), "12*31", made)
    assert "12*31 = 372" in guided.shown(4)


def test_files_are_named_by_what_they_hold(guided, ws):
    (ws / "scans").mkdir()
    for number in (1, 2):
        (ws / f"scans/{number}.txt").write_text(f"Invoice {number} from A/B Ltd\n")
    wanted, rows = (
        {"facts": [{"name": "firm", "type": "text"}], "then": "list"},
        [{"firm": "A/B Ltd"}] * 2,
    )
    guided("rename the scans by firm", *meant("name"), wanted, *rows)
    assert {path.name for path in (ws / "scans").iterdir()} == {"A-B-Ltd.txt", "A-B-Ltd-2.txt"}


def test_a_file_gets_no_name_that_its_text_lacks(guided, ws):
    wanted = {"facts": [{"name": "title", "type": "text"}], "then": "list"}
    text = guided("list.txt umbenennen", *meant("name"), wanted, {"title": "umbenennen"})
    assert text == "No file was changed." and (ws / "list.txt").exists()


@pytest.mark.parametrize(
    ("content", "added"),
    [("tea\neggs\nmilk\n", "tea\n"), ("tea\nfigs\nmilk\n", "tea\nfigs\nmilk\n")],
)
def test_an_addition_does_not_go_on_with_the_files_own_lines(guided, ws, content, added):
    guided("add tea to list.txt", *meant("append"), [{"path": "list.txt", "content": content}])
    assert (ws / "list.txt").read_text() == f"eggs\nmilk\n{added}"


def test_a_message_that_is_only_narrowly_an_order_changes_nothing(guided, server, ws):
    guided("Hi", "answer", words="Hello.")
    server.script("null", reply('"change"', odds={"change": 0.6, "how": 0.3}), "Use rm.")
    assert guided.session.send("way to drop list.txt").text == "Use rm."
    assert (ws / "list.txt").exists()


def test_a_backup_is_not_the_file_that_is_then_edited(guided, ws):
    copy, change = [{"path": "a.ini", "to": "a.bak"}], edit("port = 1", "port = 2")
    guided("back up a.ini as a.bak, then web port 2", *meant("a.bak, copy", "edit"), copy, change)
    assert "port = 2" in (ws / "a.ini").read_text()
    assert not guided.allows(4, edit("port = 1", "port = 2", "a.bak"))


def test_each_step_needs_words_of_its_own(guided):
    guided("store 2*3 in n.txt", *meant("create"), [{"path": "n.txt", "content": "6"}])
    assert guided.allows(2, "store 2*3 [calc] in n.txt [write]")
    assert not guided.allows(2, "store 2*3 in n.txt [create] [delete_file]")


def test_a_step_touches_only_the_files_in_its_own_words(guided, ws):
    steps = meant("list.txt delete", "rename")
    gone, moved = [{"path": "list.txt"}], [{"path": "a.ini", "to": "b.ini"}]
    guided("bin list.txt and rename a.ini to b.ini", *steps, gone, moved)
    assert sorted(path.name for path in ws.iterdir()) == ["b.ini", "server.log"]
    assert not guided.allows(3, [{"path": "a.ini"}])


def test_a_file_that_an_earlier_step_made_is_not_written_again(guided, ws):
    command = [{"command": "wc -l < list.txt > n.txt"}]
    guided("count list.txt and save it in n.txt", *meant("list.txt run", "create"), command)
    assert [(ws / name).read_text() for name in ("n.txt", "list.txt")] == ["2\n", "eggs\nmilk\n"]


def test_a_total_from_a_table_is_queried_before_it_is_saved(guided, ws):
    (ws / "bank.csv").write_text("shop,amount\nKiosk,2\nPump,40\n")
    steps, made = meant("bank.csv calc", "create"), [{"path": "n.txt", "content": "42"}]
    guided("total bank.csv into n.txt", *steps, "SELECT SUM(amount) FROM t", "yes", made)
    assert guided.shown(5).startswith("Worked out: 42 ")


def test_what_a_file_holds_is_not_added_to_it_again(guided, ws):
    whole = [{"path": "list.txt", "content": "eggs\nmilk\ntea\n"}]
    guided("add tea to list.txt", *meant("add"), whole)
    assert (ws / "list.txt").read_text() == "eggs\nmilk\ntea\n"


def test_an_edit_may_span_lines_but_not_break_the_file(guided, ws):
    (ws / "a.py").write_text(old := "def f():\n    return 1\n")
    text = guided("f gives 2 in a.py", *meant("edit"), edit("def f():", "def f(): 2", "a.py"))
    assert "would have broken a.py" in text and (ws / "a.py").read_text() == old
    change = edit(old.strip(), "def f():\n    return 2", "a.py")
    guided("f gives 2 in a.py", None, *meant("fix"), change)
    assert (ws / "a.py").read_text() == "def f():\n    return 2\n"


def test_a_changed_line_keeps_its_indent(guided, ws):
    (ws / "a.yml").write_text("web:\n    size: 1\n    port: 1\n")
    guided("size 6 in a.yml", *meant("edit"), edit("    size: 1", "   size: 6", "a.yml"))
    assert (ws / "a.yml").read_text() == "web:\n    size: 6\n    port: 1\n"


def test_a_line_that_the_order_does_not_speak_of_is_not_removed(guided, ws):
    cut = [{"path": "server.log", "old_text": "GET /home 200"}]
    assert "No line" in guided("remove server.log", *meant("remove"), cut)
    assert (ws / "server.log").read_text() == LOG


def test_a_file_that_an_order_only_speaks_of_cannot_be_changed(guided, ws):
    task, change = "list.txt says port 2, mend a.ini", edit("port = 1", "port = 2")
    guided(task, *meant("edit"), ["a.ini"], change)
    assert "port = 2" in (ws / "a.ini").read_text()
    assert not guided.allows(4, edit("eggs", "port = 2", "list.txt"))


def test_a_step_that_comes_to_nothing_is_owned_up_to(guided):
    copy, same = [{"path": "list.txt", "to": "b.txt"}], edit("milk", "milk", "list.txt")
    text = guided("copy list.txt to b.txt, add tea", *meant("b.txt, copy", "edit"), copy, same)
    assert text.endswith("Not done. I could not work out the change for: add tea")


def test_a_word_of_courtesy_is_no_step(guided):
    steps = meant("list.txt delete", "remove")
    assert guided("bin list.txt please", *steps, [{"path": "list.txt"}]) == "Deleted list.txt."


@pytest.mark.parametrize(("old", "new"), [("", ""), ("one\n", "one\n")])
def test_a_line_that_the_order_does_not_speak_of_is_not_overwritten(guided, ws, old, new):
    (ws / "server.log").write_text(before := "one\ntwo\nthree\n")
    change = edit(f"{old}two", f"{new}retries = 5", "server.log")
    assert "No line" in guided("retries 5 in server.log", *meant("edit"), change)
    assert (ws / "server.log").read_text() == before


@pytest.mark.parametrize(("new", "left"), [("Bea", "milk"), ("tea", "tea")])
def test_a_word_is_replaced_only_by_one_from_the_order(guided, ws, new, left):
    guided("no milk in list.txt, tea", *meant("replace_all"), edit("milk", new, "list.txt"))
    assert (ws / "list.txt").read_text() == f"eggs\n{left}\n"


def test_nothing_is_deleted_for_an_order_about_a_folder_that_is_not_there(guided, ws):
    assert "no folder old" in guided("chuck the logs in old/", *meant("delete"))
    assert (ws / "server.log").exists()
