"""Has the model plan the steps of an order. The examples that teach them are model-written."""

import re
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from tyke.extensions.small_model import mentions
from tyke.extensions.small_model.asking import FewShot, either, matching
from tyke.extensions.small_model.turn import GuidedTurn

COPIED = 150  # characters at each end of a long order


class OrderStep(NamedTuple):
    tool: str
    about: str
    examples: FewShot = FewShot("")


def _shots(instruction: str, *examples: tuple[str, object]) -> FewShot:
    return FewShot(instruction, examples)


STEPS = {
    "create": OrderStep("write_file", "make a new file", _shots(
        "Give the new file, with all of its content.",
        ("pets.txt:\nRex belongs to Amara.\n\nTask: Save the owner's name in owner.txt",
         [{"path": "owner.txt", "content": "Amara\n"}]),
    )),
    "append": OrderStep("write_file", "add a new line, item or function to a file", _shots(
        "Give only the text to add at the end of the file.",
        ("menu.txt:\nsoup\n\nTask: Add tea to menu.txt",
         [{"path": "menu.txt", "content": "tea\n"}]),
    )),
    "edit": OrderStep("edit_file", "change or fix a value, line or phrase in a file", _shots(
        "Give each line or phrase that the task changes, and its new text. Keep all else.",
        ("tv.yml:\nname: den\nvolume: 5\n\nTask: Raise the volume to 8 in tv.yml",
         [{"path": "tv.yml", "old_text": "volume: 5", "new_text": "volume: 8"}]),
        ("club.md:\nThe fee is seven (7) euros.\n\nTask: the fee in club.md is now 9",
         [{"path": "club.md", "old_text": "The fee is seven (7) euros.",
           "new_text": "The fee is nine (9) euros."}]),
    )),
    "remove_line": OrderStep("edit_file", "take something out of a file", _shots(
        "Give each line that the task removes.",
        ("towns.txt:\nBern\nOslo\nRiga\n\nTask: Take Oslo out of towns.txt",
         [{"path": "towns.txt", "old_text": "Oslo"}]),
    )),
    "replace_all": OrderStep("edit_file", "swap a word everywhere", _shots(
        "Give the text to replace, and its replacement.",
        ("Task: Change Ann to Bea in all of wiki/",
         [{"path": "wiki/**/*", "old_text": "Ann", "new_text": "Bea"}]),
    )),
    "reorder": OrderStep("write_file", "sort, translate or empty a file in place", _shots(
        "Give the whole new content of the file.",
        ("n.txt:\nfig\ndate\n\nTask: sort n.txt", [{"path": "n.txt", "content": "date\nfig\n"}]),
    )),
    "delete_file": OrderStep("delete_file", "delete whole files", _shots(
        "Give the files that the task deletes whole. Give none if it removes only a part of one.",
        ("Task: Bin the zips", [{"path": "*.zip"}]),
        ("Task: Bo has left, remove him from team.txt", []),
        ("Task: Copy a.txt to c.txt, then drop a.txt and b.txt",
         [{"path": "a.txt"}, {"path": "b.txt"}]),
        ("Task: delete the first line of bio.md", []),
    )),
    "move": OrderStep("move_file", "move or rename", _shots(
        "Give what the task moves or renames, and its new place or name.",
        ("Task: gifs into pics", [{"path": "*.gif", "to": "pics/"}]),
        ("Task: Rename a.png to cover.png", [{"path": "a.png", "to": "cover.png"}]),
    )),
    "copy": OrderStep("copy_file", "copy or back up a whole file", _shots(
        "Give what the task copies, and where to.",
        ("Task: Back up db.sql as db.old", [{"path": "db.sql", "to": "db.old"}]),
        ("Task: copy the logs to a spare folder", [{"path": "*.log", "to": "spare/"}]),
    )),
    "extract": OrderStep("write_file", "save or chart some rows or lines of a file", _shots(
        "Give the text that the wanted lines hold, and whether those with it are kept.",
        ("Task: put the WARN lines of a.log in w.txt", {"text": "WARN", "keep": True}),
        ("Task: save b.log without the /ping ones as c.log", {"text": "/ping", "keep": False}),
    )),
    "set_cell": OrderStep("edit_file", "change a workbook's cell", _shots(
        "Give each cell that the task changes, and its new value.",
        ("b.xlsx:\n||A|B|\n|1|Item|Cost|\n|2|Rent|700|\n\nTask: rent is now 750 in b.xlsx",
         [{"path": "b.xlsx", "cell": "B2", "new_text": "750"}]),
    )),
    "summarise": OrderStep("read_all", "save a summary, or a table of many files"),
    "name": OrderStep("read_all", "rename files by what is in them"),
    "read": OrderStep("read_file", "only look at a file"),
    "calc": OrderStep("calc", "work out a sum"),
    "run": OrderStep("bash", "run a command"),
}  # fmt: skip
# What a model would rather say. Refused, it would take any step that starts alike.
SYNONYMS = {"rename": "move", "delete": "delete_file", "replace": "replace_all", "fix": "edit"}
SYNONYMS |= {"update": "edit", "add": "append", "write": "create", "remove": "remove_line"}
SYNONYMS |= {"rewrite": "edit", "translate": "reorder", "empty": "reorder"}
PLANS = [
    "sum.py is broken, will you fix it? [edit]",
    "Back up a.cfg, [copy] then set its port to 2 [edit]",
    "copy just the errors from a.log to e.log [extract]",
    "add the fees in a.txt and b.txt [calc] and note it in n.txt [create]",
    "tea's bought, take it off shop.txt [remove_line]",
    "rename the bills by their date [name]",
    "Read trip.txt [read] and put the city in c.txt [create]",
    "Ann is now Bea, update the whole wiki [replace_all]",
    "zips into old, [move] bin the .bak files [delete_file]",
    "t.py needs a function half(x) too, leave the rest [append]",
    "run a.py [run] and add a line for today to log.md [append]",
]
TARGETS = FewShot(
    "Name the files that the task changes, and not those that it only reads or speaks of.",
    [
        ("check.sh reports an error, the fault is in b.cfg. mend it", ["b.cfg"]),
        ("debug off in a.ini and b.ini", ["a.ini", "b.ini"]),
        ("get run.sh to work by mending lib.sh", ["lib.sh"]),
        ("update menu.md with the price from costs.txt", ["menu.md"]),
    ],
)
TAG = r" \[(\w+)\]"


class PlannedStep(NamedTuple):
    name: str
    words: str  # the part of the order that asks for it


def plan(turn: GuidedTurn) -> list[PlannedStep]:
    """The model copies the order and tags its parts, so it cannot add a step that none asks for."""
    steps = {name: name for name, step in STEPS.items() if turn.has(step.tool)}
    lines = [f"{name}: {STEPS[name].about}" for name in steps]
    examples = [(re.sub(TAG, "", p), p) for p in PLANS if {*re.findall(TAG, p)} <= {*steps}]
    shots = FewShot("\n".join(["Copy the task, and tag each step at its end.", *lines]), examples)
    steps |= {word: name for word, name in SYNONYMS.items() if name in steps}
    task = mentions.ends(turn.focus.task, COPIED).translate(str.maketrans('"[]\\', "'()/"))
    *words, last = re.findall(r"[^\s，。；]+[，。；]?", task) or ["."]
    tag = rf" \[{either(steps)}\]"
    schema = matching(" ".join([*(f"{either([w])}({tag})?" for w in words), either([last]) + tag]))
    tagged = str(turn.asker.ask(shots, " ".join([*words, last]), schema, 4 * COPIED).value)
    parts = [(steps[w], part) for part, w in re.findall(f"(.*?){TAG}", tagged) if w in steps]
    joined = groupby((part for part in parts if mentions.telling(part[1])), key=itemgetter(0))
    return [PlannedStep(name, "".join(words for _, words in same).strip()) for name, same in joined]
