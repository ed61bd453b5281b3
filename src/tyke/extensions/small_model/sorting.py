"""Has the model say what kind of job a message is. All examples are model-written."""

from collections.abc import Callable, Sequence

from tyke.core.messages import Json
from tyke.core.model import ToolSpec
from tyke.extensions.small_model import mentions
from tyke.extensions.small_model.asking import Asker, FewShot, one_of

# The words matter: without "how", asking how to delete a file gets it deleted.
ORDER, ADVICE, TALK = "change", "how", "answer"
FIND, WHOLE, MANY = "answer look", "answer summary", "answer all files"
FILES, MATH, RUN, WEB = "answer files", "answer calc", "answer run", "answer online"
COMPARE, LIST = "answer compare", "answer list"
# What a model would rather say. Refused, it would take any kind that starts alike.
SYNONYMS = {"answer search": FIND, "answer check": FIND, "answer open": FIND}
SYNONYMS |= {"answer translate": TALK, "answer sum": MANY}
READERS = ("read_file", "search_files", "query_table")
WRITERS = ("write_file", "edit_file", "delete_file", "move_file", "copy_file")
NEEDS = {  # a kind is on offer with any of these tools
    FIND: READERS,
    ORDER: WRITERS,
    WHOLE: ("read_all",),
    MANY: ("read_all",),
    COMPARE: ("read_all",),
    LIST: ("read_all",),
    WEB: ("search_web",),
    FILES: ("list_files", "grep"),
    MATH: ("calc",),
    RUN: ("bash",),
}
GUIDE = (
    f'Sort each task: "{ORDER}" if it asks you to change, save, fix or remove something, '
    f'"{ADVICE}" if it asks how, whether or what if, else "{TALK}".'
)
EXAMPLES = {
    "Who painted Guernica?": TALK,
    "Look up Oslo's weather on the web": WEB,
    "ui.json: size should be 3": ORDER,
    "how much was my eye test again": FIND,
    "what do I type to delete x.bak": ADVICE,
    "Sum up memo.txt": WHOLE,
    "can you put the GIFs in art?": ORDER,
    "Which file mentions API_URL?": FILES,
    "What is 15% of 80?": MATH,
    "explain the way to clear art": ADVICE,
    "total of all the bills": MANY,
    "Get the fee from a.md, write it to n.txt": ORDER,
    "How many words in a.txt?": RUN,
    "What was the change in sales? (see q3.md)": FIND,
}
# Asked outright, a model takes "should x be deleted" for an order. Reporting it, it does not.
REPORTED = "Message: {}\nThe writer asks me".format
MEANT = FewShot(
    "Finish each sentence in reported speech.",
    [
        (REPORTED("could you bin a.zip?"), "to delete a.zip"),
        (REPORTED("show me the command to move a.txt"), "how a.txt is moved"),
        (REPORTED("Bo left, b.md needs updating"), "to update b.md"),
        (REPORTED("¿puedo borrar c.db?"), "whether c.db can be deleted"),
        (REPORTED("Kannst du d.txt kopieren?"), "to copy d.txt"),
        (REPORTED("g.yml: volume 8"), "to set the volume to 8"),
        (REPORTED("who signs my leave form? should be in the guide"), "who signs the form"),
        (REPORTED("must we rename e.md first"), "whether e.md must be renamed"),
        (REPORTED("size should be 3 in f.ini"), "to set the size to 3"),
    ],
)
# Any other tool is a kind under its own name, taught by one of these or else by its description.
USES = {
    "install_skill": "Learn to message me on Slack",
    "create_skill": "Create a skill that calls https://api.example/tides",
    "set_secret": "Store my API key",
    "remember": "Remember that I am vegan",
    "correct_memory": "Forget that I play golf",
}
ONLINE = ("scrape_page", "fetch_url", "download_file")  # on offer once an address has come up
UNTAUGHT = (*ONLINE, "define_tool", "help", "check", "todo")  # their names say enough
COVERED = {"job", "patch", *(tool for tools in NEEDS.values() for tool in tools)}
TAUGHT_TOOLS = 12  # any more are only named
SORTED_CHARS, SUMMARY_CHARS = 200, 160
SURE = 0.7  # the least chance of "change" in an order. A question often gets 0.4 to 0.65
TOLD = 0.2  # the least chance of "to" in it. A question mostly gets under 0.1


def stage(
    tools: Sequence[ToolSpec], built_in: Callable[[str], bool], task: str
) -> tuple[FewShot, str, Json]:
    """What the model is asked. The examples depend on the agent alone, so they stay cached."""
    kinds = [TALK, ADVICE, *(kind for kind, needs in NEEDS.items() if any(map(built_in, needs)))]
    examples = [(text, kind) for text, kind in EXAMPLES.items() if kind in kinds]
    others = [tool for tool in tools if not (tool.name in COVERED and built_in(tool.name))]
    taught = [t for t in others if not (t.name in UNTAUGHT and built_in(t.name))][:TAUGHT_TOOLS]
    examples[2:2] = [(USES.get(t.name) or summary(t), f"{TALK} {t.name}") for t in taught]
    if any(tool.name == "correct_memory" for tool in taught):  # or a question would change it
        examples.append(("What do you know about me?", TALK))
    named = ", ".join(tool.name for tool in others if tool not in taught)
    has_address = "://" in task or "www." in task or FIND not in kinds
    kinds += [f"{TALK} {t.name}" for t in others if has_address or t.name not in ONLINE]
    kinds += [word for word, kind in SYNONYMS.items() if kind in kinds]
    instruction = f"{GUIDE} More tools: {named}." if named else GUIDE
    shots = FewShot(instruction, [(f"Task: {text}", kind) for text, kind in examples])
    return shots, f"Task: {mentions.ends(task, SORTED_CHARS)}", one_of(kinds)


def kind_of(asker: Asker, built_in: Callable[[str], bool], task: str) -> str:
    shots, asked, schema = stage(asker.request.tools, built_in, task)
    decoded = asker.ask(shots, asked, schema, most=32)
    kind = str(decoded.value) if decoded.value in schema["enum"] else TALK
    if kind == ORDER and decoded.chance_of(ORDER) < SURE:
        return ADVICE if decoded.chance_of(ADVICE) > decoded.chance_of(TALK) else FIND
    return SYNONYMS.get(kind, kind)


def may_act(asker: Asker, task: str) -> bool:
    kind = kind_of(asker, lambda tool: tool in COVERED, task)
    return kind == ORDER or bool(tool_of(kind))


def is_meant(asker: Asker, task: str) -> bool:
    """A second opinion on an order, from other examples, before any file is changed."""
    asked, openings = REPORTED(mentions.ends(task, SORTED_CHARS)), ["to", "whether", "how", "what"]
    return asker.ask(MEANT, asked, one_of(openings), most=8).chance_of("to") >= TOLD


def tool_of(kind: str) -> str:
    """The tool that a kind names, if it is no job of tyke's own."""
    if kind in (RUN, WEB):
        return NEEDS[kind][0]
    return "" if kind in (TALK, ADVICE, *NEEDS) else kind.removeprefix(f"{TALK} ")


def summary(tool: ToolSpec) -> str:
    return " ".join(tool.description.split("\n\n")[0].split())[:SUMMARY_CHARS] or tool.name
