"""`cotc consult`: the conversation in a terminal."""

import secrets
import shlex
import sys
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Context, Exit, Option

from cotc_graph_agent.cli import display
from cotc_graph_agent.cli.exports import Exports
from cotc_graph_agent.cli.options import AsJson, Chart, Engine, Records, with_groups
from cotc_graph_agent.cli.saved import ID_LENGTH, Database, find, print_outcome, resumed_agent, sources
from cotc_graph_agent.errors import InputError

if TYPE_CHECKING:
    from langgraph.checkpoint.base import Checkpoint

    from cotc_graph_agent.graph.agent import Agent
    from cotc_graph_agent.storage.store import Saved, Store


def _listen(*, can_pause: bool = False) -> str | None:
    """None at the end of input, unless that is Ctrl-D and can pause. Piped replies are shown as if typed."""
    display.console(stderr=True).print("> ", end="", style="bold")
    try:
        reply = input()
    except EOFError:
        if can_pause and sys.stdin.isatty():
            raise KeyboardInterrupt from None
        print(file=sys.stderr)
        return None
    if not sys.stdin.isatty():
        print(display.printable(reply), file=sys.stderr)
    return reply


def _say(text: str, style: str = "") -> None:
    display.console(stderr=True).print(display.printable(text), style=style)


def _simulated(agent: Any, story: Path, opening: str) -> Callable[[Any], str | None]:
    from cotc_graph_agent.evaluation.cases import Hidden
    from cotc_graph_agent.evaluation.simulated import SimulatedPatient

    try:
        patient = SimulatedPatient(agent, Hidden(text=story.read_text(encoding="utf-8-sig")), opening)
    except (OSError, UnicodeError):
        raise InputError(f"cannot read {story}; give a UTF-8 text file") from None

    def answer(question: Any) -> str:
        reply = patient.reply(question)
        words = (
            reply if isinstance(reply, str) else ", ".join("yes" if s == "present" else "no" for s in reply.values())
        )
        _say(f"> {words}")
        return words

    _say(f"> {opening}")
    return answer


def _show_step(step: str, change: dict[str, Any], seen: dict[str, Any]) -> None:
    from cotc_graph_agent.graph.summary import notable_trends, percent

    if step == "run_sandbox":
        analysis = change["analysis"]
        sentences = notable_trends(analysis["trends"], analysis["evidence"]) or ["Nothing stands out."]
        _say(f"\nTrends, as of {(analysis['as_of'] or 'no date')[:10]}", "bold")
        _say("\n".join(f"  {sentence}" for sentence in sentences[:8]))
    elif step == "score" and change["leaders"]:
        before = seen.get("leaders", {})
        _say("\nLeading explanations", "bold")
        for leader in change["leaders"][:4]:
            share, was = percent(leader["probability"]), before.get(leader["id"])
            moved = f" (was {was})" if was and was != share else ""
            _say(f"  {share:>4} {'█' * round(12 * leader['probability']):<12} {leader['name']}{moved}")
        seen["leaders"] = {leader["id"]: percent(leader["probability"]) for leader in change["leaders"]}
    elif unread := [words for words in change.get("unread", []) if words not in seen.setdefault("unread", [])]:
        _say(f"Not understood: {'; '.join(unread)}", "dim")
        seen["unread"] += unread


class _Sitting:
    """Nothing of a turn is shown until it is stored, so whatever was acknowledged survives a crash."""

    def __init__(self, agent: "Agent", flags: dict[str, str], store: "Store", saved: "Saved | None") -> None:
        from cotc_graph_agent.storage.turns import Turns

        self._steps: list[tuple[str, dict[str, Any]]] = []
        self._seen: dict[str, Any] = {}
        self._store, self.saved = store, saved
        self.turns = Turns(agent, flags, lambda *step: self._steps.append(step))

    def keep(self, checkpoint: "Checkpoint") -> "Saved":
        if self.saved:
            saved = self.turns.next(self.saved, checkpoint)
        else:
            saved = self.turns.first(secrets.token_hex(16), "terminal", checkpoint)
        self._store.save(saved)
        self.saved = saved
        return saved

    def resume(self, saved: "Saved", text: str | None) -> None:
        from cotc_graph_agent.storage.turns import KB_CHANGED_NOTICE

        turns, state = self.turns, saved.state
        _say(f"Resuming {saved.entry.id[:ID_LENGTH]}. Replies so far: {len(state.get('dialogue', []))}.", "dim")
        if saved.entry.about["model"] and not turns.agent.model:
            _say("It was using a model. The rules take over, unless you give --model again.", "bold")
        if turns.base_changed(saved):
            _say(KB_CHANGED_NOTICE, "bold")
            saved = self.keep(turns.rebase(saved, keep_question=False))
        elif not state.get("pending") or saved.entry.about["settings"] != turns.settings:
            saved = self.keep(turns.reassess(saved.checkpoint, {"stop": None}))
        else:
            self._steps += [("run_sandbox", state)] * bool(state.get("analysis")) + [("score", state)]
        if text and text.strip():  # more of the story, so it must not be taken as an answer
            self._steps.clear()
            self.keep(turns.tell(turns.withdraw_question(saved.checkpoint), {"messages": [("user", text)]}))

    def converse(self, answer: Callable[[Any], str | None]) -> Any:
        """The last state."""
        while True:
            assert self.saved
            while self._steps:
                _show_step(*self._steps.pop(0), self._seen)
            if not (question := self.saved.state.get("pending")):
                return self.saved.state
            _say(f"\n{question['question']}", "bold red" if question["urgency"] == "emergency" else "bold")
            _say(f"Why: {question['why']}", "dim")
            reply = answer(question)
            self.keep(self.turns.reply(self.saved.checkpoint, "stop" if reply is None else reply or "skip"))


def _opening(records: list[Path] | None, text: str | None) -> str:
    if text is None:
        _say("What is troubling you? Include your age and sex, and how long it has gone on.", "bold")
        text = _listen() or ""
    if not records and not text.strip():
        raise InputError("there is nothing to go on; describe what is wrong, or give a record")
    return text


def _how_to_resume(saved: "Saved", database: str | None) -> None:
    where = "" if not database else " --database URL" if "://" in database else f" --database {shlex.quote(database)}"
    command = f"cotc consult --resume {saved.entry.id[:ID_LENGTH]}{where}"
    print(display.printable(f"Saved. To go on later: {command}"), file=sys.stderr)  # unwrapped, to be copied


@with_groups
def consult(
    context: Context,
    engine: Engine,
    chart: Chart,
    exports: Exports,
    records: Records = None,
    text: Annotated[str | None, Option(help="What is wrong. Asked for, if not given.")] = None,
    simulate: Annotated[
        Path | None, Option(metavar="STORY.txt", help="Let a simulated patient answer from this.")
    ] = None,
    resume: Annotated[str | None, Option(metavar="ID", help="Go on with a saved one: see `cotc saved list`.")] = None,
    database: Database = None,
    as_json: AsJson = False,
) -> None:
    """Hold a consultation. Reply in your own words; "why?", "skip" and "stop" work too."""
    exports.check(records)
    if resume is not None and (records or simulate or chart != Chart()):
        raise InputError("--resume keeps the consultation's own record and person; leave those out, or start a new one")
    request = chart.request(records)
    from cotc_graph_agent.storage import MEMORY, chosen, open_store

    database = database or (MEMORY if simulate else None)
    lasting = chosen(database) != MEMORY
    with closing(open_store(database, create=resume is None)) as store:
        store.sweep()
        saved = None if resume is None else find(store, resume)
        agent, flags = resumed_agent(saved, engine, context) if saved else (engine.agent(), sources(engine))
        sitting = _Sitting(agent, flags, store, saved)
        answer: Callable[[Any], str | None] = lambda question: _listen(can_pause=lasting)  # noqa: E731
        try:
            if saved:
                sitting.resume(saved, text)
            else:
                text = _opening(records, text)
                answer = _simulated(agent, simulate, text) if simulate else answer
                request["messages"] = [("user", text)] if text.strip() else []
                saved = sitting.keep(sitting.turns.tell(None, request))
                if lasting:
                    _how_to_resume(saved, database)
            state = sitting.converse(answer)
        except KeyboardInterrupt:
            print(file=sys.stderr)
            if lasting and sitting.saved:
                _how_to_resume(sitting.saved, database)
            raise Exit(130) from None
    print_outcome(state, as_json)
    exports.write(state["result"])  # last, so that a full disk does not lose the consultation
