import html
import re

import pytest
from langgraph.checkpoint.memory import InMemorySaver

from cotc_graph_agent import InputError, create_graph, show

REQUEST = {"messages": 'A cough. "></iframe><b>bold</b>'}


def test_a_result_shows_as_its_report_and_words_stay_words():
    state = create_graph(kb="common").invoke(REQUEST)
    page = html.unescape(
        re.fullmatch(r'<iframe [^<>]*srcdoc="([^"<>]*)"[^<>]*></iframe>', show(state)._repr_html_())[1]
    )
    assert "&lt;b&gt;bold" in page
    assert "<h2>Differential" in page
    assert repr(show(state["result"])) == state["messages"][-1].text


def test_a_paused_consultation_has_nothing_to_show():
    paused = create_graph(kb="common", checkpointer=InMemorySaver()).invoke(
        REQUEST, {"configurable": {"thread_id": "1"}}
    )
    with pytest.raises(InputError, match="finish the consultation"):
        show(paused)
