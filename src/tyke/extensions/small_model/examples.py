"""The examples of the built-in tools, by the tool's name. All are model-written.

A small model reads every plan before its first task, at about 25 tokens each, and that task
may read 1,000 tokens in all. A worked call is read only at a step that needs it.
"""

from tyke.extensions.small_model.example import FILE, LISTING, PASSAGES, TABLE, Example

EXAMPLES: dict[str, tuple[Example, ...]] = {
    "read_file": (Example("read", "look", "Sum up memo.txt", {"path": "memo.txt"}),),
    "grep": (
        Example(
            "grep",
            "look",
            "Where is Basket used?",
            {"pattern": "Basket"},
            plans={"Which file mentions API_URL?": "answer look"},
        ),
    ),
    "list_files": (Example("list", "look", "Any PDFs?", {"pattern": "*.pdf"}),),
    "search_files": (
        Example(
            "search",
            "look",
            "When is my haircut? Use other words too",
            {"query": "hairdresser, barber, salon, trim, stylist, hair"},
            hints={"query": "words"},
            plans={"how much was my eye test again": "answer look"},
            last_resort=True,
        ),
    ),
    "query_table": (
        Example(
            "query",
            "look",
            "Which team scored most in May?",
            {
                "path": "games.csv",
                "sql": "SELECT team, SUM(goals) FROM t WHERE day LIKE '%-05-%' "
                "GROUP BY 1 ORDER BY 2 DESC LIMIT 1",
            },
            follows=TABLE,
            hints={"sql": "select"},
        ),
    ),
    "write_file": (
        Example(
            "create",
            "change",
            "Save the owner's name in owner.txt",
            {"path": "owner.txt", "content": "Amara\n"},
            shown="Rex belongs to Amara.",
            plans={
                "Write hi.py that prints hi": "change create",
                "Sum a.txt and b.txt into n.txt, then drop a.txt": "change calc create delete",
            },
        ),
        Example(
            "append",
            "change",
            "Add tea to menu.txt",
            {"path": "menu.txt", "content": "tea\n"},
            fixed={"append": True},
            hints={"path": "file"},
            plans={"add a min function to lib.js": "change append"},
        ),
    ),
    "edit_file": (
        Example(
            "edit",
            "change",
            "Raise the volume to 8 in tv.yml",
            {"path": "tv.yml", "line": "volume: 5", "new_text": "volume: 8"},
            shown="4: volume: 5",
            instead="reword",
            hints={"line": "line"},
            plans={
                "ui.json: size should be 3": "change edit",
                "will you fix sum.py for me?": "change edit",
                "Should I set size to 3?": "how",
            },
            about="a line",
        ),
        Example(
            "reword",
            "change",
            "The fee in rules.md is now 9",
            {"path": "rules.md", "old_text": "fee is 7", "new_text": "fee is 9"},
            shown="The fee is 7 euros.",
            wider="replace",
        ),
        Example(
            "cut",
            "change",
            "Take Oslo out of towns.txt",
            {"path": "towns.txt", "line": "Oslo"},
            shown="2: Oslo",
            fixed={"new_text": ""},
            hints={"line": "line"},
            plans={"take Bo off team.txt": "change cut", "Delete line 2 of bio.md": "change cut"},
            about="a line",
        ),
        Example(
            "replace",
            "change",
            "Change Ann to Bea in all of wiki/",
            {"path": "wiki/*", "old_text": "Ann", "new_text": "Bea"},
            fixed={"replace_all": True},
            hints={"path": "files"},
            plans={"swap Ann for Bea in all pages": "change replace"},
            about="in many files",
        ),
    ),
    "delete_file": (
        Example(
            "delete",
            "change",
            "Bin the zips",
            {"path": "*.zip"},
            sees=(LISTING, FILE),
            hints={"path": "files"},
            plans={
                "Borra x.bak": "change delete",
                "how do i delete x.bak": "how",
                "what if I erased a.db": "how",
            },
            about="a file",
            destroys=True,
            milder="cut",
        ),
    ),
    "move_file": (
        Example(
            "move",
            "change",
            "Put the GIFs in art",
            {"path": "*.gif", "to": "art/"},
            sees=(LISTING,),
            hints={"path": "files"},
            plans={"put the GIFs in art": "change move", "explain the way to clear art": "how"},
        ),
        Example(
            "rename",
            "change",
            "Rename a.png to cover.png",
            {"path": "a.png", "to": "cover.png"},
            sees=(LISTING,),
            hints={"path": "files"},
            plans={"Nenne bitte a.png in b.png um": "change rename"},
            wider="move",
        ),
    ),
    "copy_file": (
        Example(
            "copy",
            "change",
            "Back up db.sql as db.old",
            {"path": "db.sql", "to": "db.old"},
            sees=(LISTING,),
            hints={"path": "files"},
            plans={"Back up a.cfg, then set its port to 2": "change copy edit"},
        ),
    ),
    "bash": (
        Example(
            "run",
            "call",
            "What does dice.py print?",
            {"command": "python3 dice.py"},
            sees=(LISTING,),
            plans={"Run dice.py, what's it print?": "answer run"},
            about="a command",
        ),
    ),
    "calc": (
        Example(
            "calc",
            "compute",
            "37 crates of 264 eggs?",
            {"expression": "37*264"},
            sees=(FILE, PASSAGES),
            plans={"What is 15% of 80?": "answer calc"},
        ),
    ),
    "search_web": (
        Example(
            "web",
            "call",
            "Look up Oslo's weather online",
            {"query": "Oslo weather"},
            sees=(),
            about="search online",
        ),
    ),
    "scrape_page": (
        Example(
            "browse",
            "call",
            "Sum up https://zoo.example",
            {"url": "https://zoo.example"},
            sees=(),
            about="a URL",
            online=True,
        ),
    ),
    "fetch_url": (Example("fetch", "call", sees=(), about="HTTP", online=True),),
    "download_file": (
        Example(
            "download",
            "change",
            "Download https://x.example/a.pdf",
            {"url": "https://x.example/a.pdf", "path": "a.pdf"},
            sees=(),
            hints={"path": "text"},
            about="a URL",
            online=True,
        ),
    ),
    "define_tool": (
        Example(
            "define",
            "call",
            "Make yourself a tool that reverses text",
            {"name": "reverse", "code": "def reverse(text: str) -> str:\n    return text[::-1]\n"},
            sees=(),
            about="a new tool",
        ),
    ),
    "help": (Example("help", "call", args={}, sees=(), about="your tools"),),
    "install_skill": (
        Example(
            "learn",
            "call",
            plans={
                "Learn to message me on Slack": "change learn",
                "I want you to be able to check share prices": "change learn",
            },
            sees=(),
            about="a skill",
        ),
    ),
    "create_skill": (
        Example(
            "skill",
            "call",
            "Make a skill named define that looks a word up at https://words.example/find?w=WORD",
            {
                "id": "define",
                "description": "Look up a word.",
                "inputs": [{"name": "word"}],
                "request": {"url": "https://words.example/find?w={{input.word}}"},
            },
            plans={"Create a skill that calls https://api.example/tides": "change skill"},
            sees=(),
        ),
    ),
    "set_secret": (
        Example("secret", "call", plans={"Store my API key": "change secret"}, sees=()),
    ),
    "remember": (
        Example("remember", "call", plans={"Don't forget I am vegan": "change remember"}, sees=()),
    ),
    "check": (Example("check", "call", plans={"Any syntax errors in a.py?": "answer check"}),),
    "todo": (Example("todo", "call", plans={"List the release's steps": "answer todo"}, sees=()),),
    "patch": (Example("patch", "change"),),
    "job": (Example("job", "call", sees=()),),
}
