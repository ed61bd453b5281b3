"""Takes a message through the stages: its focus, its kind, its evidence, and the answer or act."""

from dataclasses import replace
from pathlib import Path

from tyke.core.errors import ToolError
from tyke.core.messages import Image
from tyke.documents.tables import is_table
from tyke.extensions.small_model import lookup, orders, other_tools, queries, sorting, whole
from tyke.extensions.small_model.evidence import BUDGET, gather
from tyke.extensions.small_model.sorting import ADVICE, COMPARE, LIST, MANY, MATH, ORDER, WHOLE
from tyke.extensions.small_model.steps import plan
from tyke.extensions.small_model.table_view import views_of
from tyke.extensions.small_model.turn import Conclusion, GuidedTurn, Job, call
from tyke.tools import gate

NOT_AN_ORDER = "No file was changed. If that was an order, say it more bluntly."
HARMLESS = {"read", "calc", "create", "extract", "summarise"}  # these can only make a new file


def job(turn: GuidedTurn) -> Job[Conclusion | str]:
    """Ends with tyke's own answer, or with the text to show a model that is to answer in words."""
    request, focus = turn.asker.request, turn.focus
    if request.must_call:
        yield other_tools.first_calls(turn, request.tools[0].name)
        return ""
    has_image = any(isinstance(part, Image) for part in turn.message.parts)
    if has_image and not turn.message.attachments:  # no stage could see what it is about
        return ""
    kind = sorting.kind_of(turn.asker, turn.has, focus.task)
    # It leads from a file to one that is not there, so it may be an order to save something.
    saving = focus.missing and (focus.files or focus.folders) and turn.has("write_file")
    if kind not in (ADVICE, ORDER) and turn.has("read_file"):
        for name in focus.files if focus.certain else ():
            if not gate.may_read(turn.context, turn.context.workspace.resolve(name)):
                result = yield from call("read_file", path=name, limit=1)  # which asks for it
                if result.status != "ok":
                    return Conclusion(result.text, found=False)
    try:
        meant = (kind == ORDER or (saving and kind != ADVICE)) and sorting.is_meant(
            turn.asker, focus.task
        )
        steps = plan(turn) if meant else []
        if any(step.name != "read" for step in steps) and (
            kind == ORDER or all(step.name in HARMLESS for step in steps)
        ):
            turn.is_order = True
            return (yield from orders.Order(turn).carry_out(steps))
        answer = yield from _answer(turn, kind)
    except ToolError as error:
        return Conclusion(str(error), found=False)
    if isinstance(answer, str) or answer.found:
        return answer
    if kind == ORDER:
        return replace(answer, text=f"{answer.text}\n{NOT_AN_ORDER}")
    return "" if has_image else answer


def _answer(turn: GuidedTurn, kind: str) -> Job[Conclusion | str]:
    focus = turn.focus
    named = focus.files if focus.certain else ()
    tables = [name for name in named if is_table(Path(name))] if turn.has("query_table") else []
    tool, versions = sorting.tool_of(kind), kind == COMPARE and len(named) == 2
    if versions and len(tables) == 2:  # with other columns, they are to be joined
        old, new = ({view.name for view in each.columns} for each in views_of(turn, tables))
        versions = len(old & new) > len(old ^ new)
    if len(tables) == len(named) in (1, 2) and tool in ("", "bash") and not versions:
        return (yield from queries.query(turn, tables))
    if tool:
        turn.is_order = None
        yield from other_tools.use(turn, tool)
        return ""
    if kind == MATH and not named and (worked := lookup.work_out(turn)):
        return worked
    if not any(map(turn.has, sorting.READERS)) or (kind in (sorting.TALK, MATH) and not named):
        return ""
    if turn.message.attachments and kind != sorting.FIND:
        return ""
    if kind == ADVICE:
        return gather(turn, 2 * BUDGET).text if focus.files else ""
    lists = kind == LIST and (named or (len(focus.files) == 1 and not focus.folders))
    across = kind in (MANY, COMPARE) and len(focus.files) != 1
    if (kind == WHOLE or lists or across) and (focus.files or not focus.missing):
        by_file = not versions and len(focus.files) != 1
        return (yield from whole.read_whole(turn, by_file=by_file))
    browses = kind in (sorting.FILES, LIST) and not named
    if browses and (found := (yield from other_tools.which_files(turn))):
        return found
    evidence = gather(turn)
    # A few of a table's rows would give a wrong sum.
    hinted = focus.files[0] if len(focus.files) == 1 else evidence.best
    if not named and is_table(Path(hinted)) and turn.has("query_table"):
        return (yield from queries.query(turn, [hinted]))
    return lookup.look_up(turn, evidence)
