"""Carries out an order, step by step. A step can touch only what the order is about."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from tyke.core.errors import ToolError
from tyke.core.messages import Json, ToolCall, call_id
from tyke.documents.read import read
from tyke.documents.tables import WORKBOOKS, is_log, is_table
from tyke.extensions.small_model import lookup, mentions, other_tools, queries, whole
from tyke.extensions.small_model.asking import TEXT, closed, matching, one_of, several
from tyke.extensions.small_model.edits import WHOLE_CHARS, Lines, addition
from tyke.extensions.small_model.evidence import BUDGET, gather, readable
from tyke.extensions.small_model.focus import file_path
from tyke.extensions.small_model.steps import STEPS, TARGETS, PlannedStep
from tyke.extensions.small_model.table_view import views_of
from tyke.extensions.small_model.turn import Conclusion, GuidedTurn, Job
from tyke.tools import seen

MOST_CALLS = 8  # in one step
LONGEST = 2000  # tokens of a file that the model writes
ALTERING = ("append", "edit", "set_cell", "remove_line", "replace_all", "reorder")
MAKING = ("create", "extract", "summarise", "copy", "move")
SAVED_BY_QUERY = (".csv", ".xlsx", ".png", ".svg")
UNCLEAR = "I cannot tell which file you mean. Give its name."


class Order:
    def __init__(self, turn: GuidedTurn) -> None:
        self._turn, self._focus = turn, (focus := turn.focus)
        self._is_many = not focus.certain and bool(focus.folders or len(focus.files) > 2)
        self._files = [] if self._is_many and len(focus.files) != 1 else list(focus.files)
        self._words = focus.task  # those of the step in hand
        self._facts: list[str] = []  # what earlier steps worked out
        self._saved_from = False  # the files were a source, so none of them may now be altered

    def carry_out(self, planned: Sequence[PlannedStep]) -> Job[Conclusion]:
        """The report is in the tools' own words, as a model's would claim work never done."""
        lines: list[str] = []
        steps = [step.name for step in planned]
        for number, (step, words) in enumerate(planned):
            self._words = words if len(steps) > 1 else self._focus.task
            try:
                calls = yield from self._calls(step, steps[number + 1 :])
            except ToolError as error:
                lines.append(f"Not done. {error}")
                break
            results = (yield calls) if calls else []
            lines += [r.text if r.status == "ok" else f"Not done. {r.text}" for r in results]
            if step == "run" and steps[number + 1 :]:
                self._facts += [f"It printed: {result.text[:BUDGET]}" for result in results]
            if any(result.status != "ok" for result in results):
                if left := steps[number + 1 :]:
                    lines.append(f"I did not get to these steps: {', '.join(left)}.")
                break
        if not self._turn.context.run.changed:
            lines += [*self._facts, "No file was changed."]
        return Conclusion("\n".join(dict.fromkeys(lines)))

    def _calls(self, step: str, later: Sequence[str]) -> Job[list[ToolCall]]:
        turn, new = self._turn, self._unmade()
        if step == "read":
            return []
        if step == "calc":
            tables = [name for name in self._files if is_table(Path(name))][:2]
            if tables and turn.has("query_table"):
                asking = replace(turn, focus=replace(self._focus, task=self._words))
                if not (answer := (yield from queries.query(asking, tables))).found:
                    raise ToolError(str(answer))
                self._facts.append(f"Worked out: {answer.text} ({answer.source.splitlines()[0]})")
            elif worked := lookup.work_out(turn, self._shown()):
                self._facts.append(f"Worked out: {worked.source} = {worked.text}")
            return []
        if step == "run":
            return other_tools.first_calls(turn, "bash")
        if step == "name" and not new:
            return (yield from whole.renamings(turn))
        step = "move" if step == "name" else step  # the order gives the new name itself
        tabulates = step == "extract" or (step == "create" and any(map(is_table, map(Path, new))))
        if step == "summarise" or (tabulates and self._is_many and turn.has("read_all")):
            self._saved_from = True
            return (yield from self._read())
        if step == "extract" and self._files:
            self._saved_from = True
            return self._extract()
        if step in ALTERING and self._saved_from:
            return []
        if step in ("create", "extract") and not new:
            if set(self._focus.missing) & {*self._named()}:
                return []  # an earlier step has made it
            if self._files and self._focus.certain:
                step = "append"  # it must not take the place of a file that is there
        written = self._written("create" if step == "extract" else step)
        if step == "delete_file" and not written and not (later or turn.results):
            step, written = "remove_line", self._written("remove_line")
        # An order that names a new file is about that one, unless the name is only text in it.
        aside = [name for name in new if name in self._named() and name not in str(written)]
        if step in (*ALTERING, "delete_file") and aside and not set(later) & set(MAKING):
            step, written = "create", self._written("create")
        if not written:
            raise ToolError(f"I could not work out the change for: {self._words}")
        self._saved_from |= step == "create" and not set(later) & set(ALTERING[:2])
        return [ToolCall(call_id(), STEPS[step].tool, args) for args in written]

    def _unmade(self) -> list[str]:
        return [name for name in self._focus.missing if not file_path(self._turn.context, name)]

    def _named(self) -> list[str]:
        """The files in the step's own words."""
        return mentions.named(self._words, [*self._files, *self._focus.missing])

    def _written(self, step: str) -> list[Json]:
        """The arguments of a step's calls."""
        new = self._unmade()
        made = [name for name in self._focus.missing if name not in new]
        named = self._named()  # "then delete it" names none, and means the order's own
        files = [name for name in named if name not in new] if named else self._files or made
        if step == "create":
            path = one_of(new) if new and not self._focus.folders else TEXT
            shown, self._words = "" if self._facts else self._shown(), self._focus.task
            written = self._ask(step, shown, closed(path=path, content=TEXT))
            # Under a name of its own choosing, it could overwrite a file that it never saw.
            if taken := [a["path"] for a in written if file_path(self._turn.context, a["path"])]:
                raise ToolError(f"{taken[0]} exists already.")
            return written
        if step in ALTERING and len(files) > 1 and self._focus.certain:
            schema = several(one_of(files), len(files))
            targets = self._turn.asker.ask(TARGETS, self._words, schema).value or ()
            files = [name for name in files if name in targets]
        if step in ("edit", "set_cell", "remove_line") and files:
            return self._edits(step, files)
        groups = [] if step in ("append", "reorder") else self._groups(step)
        if not (paths := [*files, *groups] or new):
            raise ToolError(UNCLEAR)
        path = one_of(paths)
        if step in ("move", "copy"):
            return self._ask(step, "", closed(path=path, to=TEXT))
        if step == "delete_file":
            for folder in re.findall(r"([\w./-]*\w)/(?!\S)", self._words):
                if not self._turn.context.workspace.resolve(folder).is_dir():
                    raise ToolError(f"There is no folder {folder} to delete from.")
            return self._ask(step, "", closed(path=path), least=0)
        if step == "append":
            path = one_of([*new, *files])
            written = self._ask(step, self._shown(), closed(path=path, content=TEXT))
            for args in (args for args in written if args["path"] in files):
                args["content"] = addition(self._text(args["path"]), args["content"], self._words)
            return [args | {"append": True} for args in written if args["content"]]
        if step == "reorder":
            if sum(len(self._text(name)) for name in paths) > WHOLE_CHARS:
                raise ToolError("That file is too long for this model to write out again.")
            return self._ask(step, self._shown(), closed(path=path, content=TEXT))
        if step == "remove_line":
            raise ToolError(UNCLEAR)
        written = self._ask("replace_all", "", closed(path=path, old_text=TEXT, new_text=TEXT))
        said = mentions.stems(self._focus.task)  # any other word is the model's own invention
        return [
            args | {"replace_all": True}
            for args in written
            if mentions.stems(args["new_text"]) <= said | mentions.stems(args["old_text"])
        ]

    def _groups(self, step: str) -> list[str]:
        """The folders and kinds of file that the task mentions."""
        focus = self._focus
        inside = [f"{folder}/**/*" for folder in focus.folders]
        if step not in ALTERING:
            within = [f"{folder}/*" for folder in focus.folders]
            return [
                *focus.patterns,
                *(focus.alike if self._is_many else ()),
                *focus.folders,
                *within,
            ]
        everywhere = ["**/*"] if step == "replace_all" and not focus.certain else []
        return [*focus.patterns, *inside] or everywhere

    def _edits(self, step: str, files: list[str]) -> list[Json]:
        if sheets := [name for name in files if name.lower().endswith(WORKBOOKS)]:
            if step == "remove_line":
                raise ToolError("I can set a workbook's cells, but not remove its rows.")
            cell = matching(r"([^\"\\\n!]{1,31}!)?[A-Z]{1,3}[0-9]{1,7}")
            schema = closed(path=one_of(sheets), cell=cell, new_text=TEXT)
            return self._ask("set_cell", self._shown(), schema)
        texts = {name: self._text(name) for name in files}
        lines = Lines(texts, self._focus.question, self._turn.context.run.redact)
        schema = lines.schema(removing=step == "remove_line")
        return lines.edits(self._ask("edit" if step == "set_cell" else step, lines.shown, schema))

    def _extract(self) -> list[ToolCall]:
        turn, new = self._turn, self._unmade()
        sources, target = (self._files, new[0]) if new else (self._files[:-1], self._files[-1])
        if not sources:
            raise ToolError("Name the file to save to, such as rows.xlsx or chart.png.")
        ending, source = PurePosixPath(target).suffix.lower(), Path(sources[0])
        if is_table(source) and (ending in SAVED_BY_QUERY or not is_log(source)):
            tables = views_of(turn, sources[:2])
            if not (sql := queries.written_query(turn, tables, queries.SAVING)):
                raise ToolError("I could not tell which rows you mean.")
            args = {"path": sources[0], "sql": sql, "save_as": target}
            return [ToolCall(call_id(), "query_table", args)]
        words = re.findall(r"\S+", self._focus.question)
        runs = (" ".join(words[i : i + n]) for n in (1, 2, 3) for i in range(len(words)))
        lines = self._text(sources[0]).splitlines()
        text = "\n".join(lines).casefold()
        runs = (cut for run in runs for cut in (run.strip("'\"`,.?"), run.removesuffix("s")))
        if not (held := [run for run in runs if run and run.casefold() in text]):
            raise ToolError(f"No line of {sources[0]} holds those words.")
        schema = closed(text=one_of(held), keep={"type": "boolean"})
        asked = f"Task: {self._focus.task}"
        if not (wanted := turn.asker.ask(STEPS["extract"].examples, asked, schema).fields):
            raise ToolError("I could not tell which lines you mean.")
        kept = (e for e in lines if (wanted["text"].casefold() in e.casefold()) == wanted["keep"])
        args = {"path": target, "content": "".join(f"{line}\n" for line in kept)}
        return [ToolCall(call_id(), "write_file", args)]

    def _read(self) -> Job[list[ToolCall]]:
        turn = self._turn
        if not (new := self._unmade()):
            self._facts.append(str((yield from whole.read_whole(turn))))
            return []
        tabular = is_table(Path(new[0]))
        columns = whole.wanted_columns(turn, least=1)[0] if tabular else []
        if columns:
            reading = yield from whole.read_all(turn, columns)
            args = {"path": reading.table, "sql": "SELECT * FROM t", "save_as": new[0]}
            return [ToolCall(call_id(), "query_table", args)]
        answer = yield from whole.read_whole(turn)
        if not answer.found:
            raise ToolError(str(answer))
        return [ToolCall(call_id(), "write_file", {"path": new[0], "content": f"{answer.text}\n"})]

    def _ask(self, step: str, shown: str, arguments: Json, least: int = 1) -> list[Json]:
        asked = "\n\n".join(filter(None, [shown, *self._facts, f"Task: {self._words}"]))
        schema = several(arguments, MOST_CALLS, least)
        most = LONGEST if STEPS[step].tool == "write_file" else LONGEST // 4
        value = self._turn.asker.ask(STEPS[step].examples, asked, schema, most).value
        if not isinstance(value, list):
            raise ToolError("The model's reply was cut off, or could not be read.")
        return list({str(args): args for args in value}.values())

    def _shown(self) -> str:
        """What the order's files hold: all of it, or else the passages that fit the task."""
        texts = {name: self._text(name) for name in self._files}
        texts.update(self._turn.message.attachments)
        if self._is_many or sum(map(len, texts.values())) > BUDGET:
            return gather(self._turn).text
        shown = "\n\n".join(f"{name}:\n{text.rstrip()}" for name, text in texts.items())
        return self._turn.context.run.redact(shown)

    def _text(self, name: str) -> str:
        path = readable(self._turn, name)
        seen.note(self._turn.context, path, path.read_bytes())
        return read(path, name).text
