"""`cotc consult`: the conversation in a terminal."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from cotc_graph_agent.cli import display
from cotc_graph_agent.cli.exports import Exports
from cotc_graph_agent.cli.options import AsJson, Chart, Engine, Records, with_groups
from cotc_graph_agent.errors import InputError


def _listen() -> str | None:
    """None at the end of input. Piped replies are shown as if typed."""
    display.console(stderr=True).print("> ", end="", style="bold")
    try:
        reply = input()
    except EOFError:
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


@with_groups
def consult(
    engine: Engine,
    chart: Chart,
    exports: Exports,
    records: Records = None,
    text: Annotated[str | None, Option(help="What is wrong. Asked for, if not given.")] = None,
    simulate: Annotated[
        Path | None, Option(metavar="STORY.txt", help="Let a simulated patient answer from this.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Hold a consultation. Reply in your own words; "why?", "skip" and "stop" work too."""
    exports.check(records)
    request: Any = chart.request(records)
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.types import Command

    from cotc_graph_agent.graph.build import wire
    from cotc_graph_agent.graph.summary import trail

    agent = engine.agent()
    graph = wire(agent, InMemorySaver())
    config: Any = {"configurable": {"thread_id": "terminal"}}
    if text is None:
        _say("What is troubling you? Include your age and sex, and how long it has gone on.", "bold")
        text = _listen() or ""
    if not records and not text.strip():
        raise InputError("there is nothing to go on; describe what is wrong, or give a record")
    request["messages"] = [("user", text)] if text.strip() else []
    answer = _simulated(agent, simulate, text) if simulate else lambda question: _listen()
    seen: dict[str, Any] = {}
    while request:
        updates, request = graph.stream(request, config, stream_mode="updates"), None
        question = None
        for step, change in (item for update in updates for item in update.items()):
            if step == "__interrupt__":
                question = change[0].value
            elif change:
                _show_step(step, change, seen)
        if question:
            _say(f"\n{question['question']}", "bold red" if question["urgency"] == "emergency" else "bold")
            _say(f"Why: {question['why']}", "dim")
            reply = answer(question)
            request = Command(resume="stop" if reply is None else reply or "skip")
    state = graph.get_state(config).values
    if as_json:
        display.print_json(state["result"])
    else:
        display.print_markdown(f"---\n\n{state['messages'][-1].text}\n\n**Step by step**\n\n{trail(state['result'])}")
    exports.write(state["result"])  # last, so that a full disk does not lose the consultation
