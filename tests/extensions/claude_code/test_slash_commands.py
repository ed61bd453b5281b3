"""The files of `.claude/commands`, as the command, the chat and the IDE run them."""

import time

import pytest
from tmux import Terminal, needs_tmux

from tyke.frontends.chat import commands
from tyke.frontends.chat.controller import ChatController


@pytest.fixture
def chat(project, server):
    """`chat(line, *answers)` gives what the model was sent for it; None if nothing."""
    controller = ChatController(project.session(), commands.run)
    server.default = "Done."

    def chat(line, *answers):
        before, answers, end = len(server.requests), list(answers), time.monotonic() + 30
        controller.submit(line)
        while controller.worker.busy:
            assert time.monotonic() < end
            list(controller.transcript.finished())
            if controller.question:
                controller.answer(answers.pop(0))
            time.sleep(0.002)
        assert not answers
        said = [m.text for m in controller.session.conversation.messages if m.opens_turn]
        return said[-1] if len(server.requests) > before else None

    chat.controller = controller
    yield chat
    controller.close()


@pytest.mark.parametrize(
    ("text", "arguments", "sent"),
    [
        ("Fix $ARGUMENTS now.", 'bug "7 b"', 'Fix bug "7 b" now.'),
        ("From $0 to $1, or $ARGUMENTS[1]; $2.", 'a "b c"', "From a to b c, or b c; $2."),
        ("From $1 to $2 for $1.50 or $10.", "a b", "From a to b for $1.50 or $10."),
        (
            "---\narguments: [issue, branch]\n---\n$issue on ${branch}, $HOME",
            "7 main",
            "7 on main, $HOME",
        ),
        (
            "---\nargument-hint: [a] [b]\n---\nReview.",
            "it's late",
            "Review.\n\nARGUMENTS: it's late",
        ),
        ("Say $ARGUMENTS", "!`touch x` $1 \\1", "Say !`touch x` $1 \\1"),
        ("\ufeff---\r\ndescription: a: b\r\n---\r\nGo $ARGUMENTS.\r\n", "", "Go ."),
    ],
)
def test_arguments_are_filled_in(project, chat, text, arguments, sent):
    project.put(".claude/commands/fix-issue.md", text)
    assert chat(f"/fix-issue {arguments}") == sent


def test_which_file_a_name_means(project, chat):
    project.put(
        ".claude/commands/git/pr.md", "---\ndescription: Open one\nargument-hint: [title]\n---\nPR"
    )
    project.put(".claude/commands/go.md", "Theirs")
    project.put("~/.claude/commands/go.md", "Mine")
    project.put(".claude/commands/mode.md", "Never")
    project.put(".claude/skills/ship/SKILL.md", "---\ndisable-model-invocation: true\n---\nShip")
    project.link(".claude/commands/leak.md", project.put("~/diary.md", "Private"))
    assert [chat(line) for line in ("/git:pr", "/go", "/mode", "/leak")] == [
        "PR",
        "Mine",
        None,
        None,
    ]
    assert chat("/ship").startswith("Ship")
    offers = {"/git:pr": "Open one: /git:pr [title]", "/go": "Mine"}
    assert commands.complete(chat.controller, "/g") == (2, offers)


def test_its_files_stay_inside_the_repository_but_the_persons_need_not(project, chat):
    project.put(".claude/commands/go.md", "See @a.md @~/b.md @.hidden and $ARGUMENTS")
    for name in ("a.md", "~/b.md", ".hidden", "~/c.md"):
        project.put(name, f"Text of {name}")
    sent = chat("/go @~/c.md")
    assert [line for line in sent.splitlines() if "Text" in line] == [
        "Text of a.md",
        "Text of ~/c.md",
    ]


def test_a_shell_line_needs_trust_and_obeys_the_rules(project, chat):
    project.put(".claude/commands/go.md", "It says !`echo hi`.")
    assert chat("/go", "n") is None
    assert chat("/go", "y") == chat("/go") == "It says hi."
    assert chat("/trust", "n") is None and chat("/go", "n") is None
    project.put(".claude/settings.json", {"permissions": {"deny": ["Bash(echo *)"]}})
    chat("/mode auto")
    assert chat("/go", "y") is None


@pytest.mark.parametrize(
    "form", ["$ARGUMENTS", '"$ARGUMENTS"', "'$ARGUMENTS'", '"$(echo $ARGUMENTS)"']
)
def test_an_argument_in_a_shell_line_stays_text(project, chat, form):
    project.put("~/.claude/commands/go.md", f"!`echo {form}`")
    words = "it's; touch x $(touch y) \"z"
    assert chat(f"/go {words}") == words


@pytest.mark.parametrize(
    "words", ["2 * 3", "a touch y", "[a-z]* ?? {a,b} ~", "`touch y` \\ $HOME # 'x' & >y", "é\n*"]
)
def test_an_argument_stays_text_however_the_line_quotes_it(project, chat, words):
    lines = [
        "echo $ARGUMENTS",
        'echo "$ARGUMENTS"',
        "echo '$ARGUMENTS'",
        "echo $'$ARGUMENTS'",
        'x=$ARGUMENTS; echo "$x"',
        "# it's a comment\necho $ARGUMENTS",
        "echo \"$(echo '$ARGUMENTS')\"",
        'echo "`echo $ARGUMENTS`"',
        'echo "${unset:-$ARGUMENTS}"',
        "cat <<< $ARGUMENTS",
        "cat <<END\n$ARGUMENTS\nEND",
        "cat <<'END'\n$ARGUMENTS\nEND",
        ": <<END\nit's\nEND\necho $ARGUMENTS",
        "[[ -n $ARGUMENTS ]] && echo $ARGUMENTS",
    ]
    project.put("a.md", "")
    project.put("~/.claude/commands/go.md", "```!\n{}\n```".format("\n".join(lines)))
    assert chat(f"/go {words}") == "\n".join([words] * len(lines))
    assert not (project.root / "y").exists()


@pytest.mark.parametrize(
    ("line", "words", "output"),
    [
        ("printf '<%s>' $ARGUMENTS", "a * b", "<a><*><b>"),
        ("printf '<%s>' \"$ARGUMENTS\"", "a  * b", "<a  * b>"),
        ("printf '<%s>' $1 $2", '"a b" "* c"', "<a b><* c>"),
        ("echo *.md $1 \\$1", "*", "a.md * $1"),
        ("echo $(( $ARGUMENTS ))", "2 * 3", "6"),
    ],
)
def test_only_unquoted_arguments_part_at_spaces(project, chat, line, words, output):
    project.put("a.md", "")
    project.put("~/.claude/commands/go.md", f"!`{line}`")
    assert chat(f"/go {words}") == output


def test_a_one_shot_run_takes_a_command_too(project, server, tyke):
    project.put(".claude/commands/go.md", "Review $1 on !`echo main`")
    server.default = "Done."
    refused = tyke("coder", "-y", "/go", "a.py")
    assert refused.returncode == 3 and "tyke init --trust" in refused.stderr
    assert "a.py on (the output of `echo main`)" in tyke("/go a.py", "--dry-run").stdout
    tyke("init", "--trust")
    for prompt, sent in [("/go a.py", "Review a.py on main"), ("/etc is odd", "/etc is odd")]:
        assert tyke("-y", prompt).stdout == "Done.\n"
        assert server.requests[-1]["messages"][-1]["content"].endswith(sent)


@needs_tmux
@pytest.mark.parametrize("front_end", [(), ("ide",)])
def test_in_a_terminal(project, server, front_end):
    project.put(".claude/commands/review.md", "Review $ARGUMENTS on !`echo main`")
    server.script("Looks fine.")
    with Terminal(project.root, (140, 40)) as terminal:
        terminal.start("tyke", *front_end).wait(" tokens")
        terminal.enter("/review a.py")
        terminal.wait("[y]es", timeout=10)
        terminal.enter("y")
        terminal.wait("Looks fine.")
    assert server.requests[0]["messages"][-1]["content"].endswith("Review a.py on main")
