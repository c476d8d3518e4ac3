import json
import re
import stat
from html import unescape
from xml.etree import ElementTree

import pytest
from fhir.resources.R4B.bundle import Bundle as TypedBundle
from fhirclient.models.bundle import Bundle
from markdown_it import MarkdownIt

from cotc_graph_agent import create_graph
from cotc_graph_agent.records import parse_record
from cotc_graph_agent.report.fhir import fhir_bundle
from cotc_graph_agent.report.plots import plots
from cotc_graph_agent.report.render import html_report, markdown_report

MARKUP = "<script>x</script> [a](b) *c* | {{ 7*7 }}"


def rendered_markdown(result):
    parser = MarkdownIt("commonmark", {"html": True}).enable("table")
    parser.validateLink = lambda url: True  # by default it drops embedded SVG, and would hide a smuggled link
    return parser.render(markdown_report(result))


def visible(html):
    return " ".join(unescape(re.sub(r"<[^>]*>", "", html)).split())


def ranked(**request):
    return create_graph(kb="common").invoke(request)["result"]


def series(name, values, unit="mg/dL"):
    rows = [f'{2000 + n // 12}-{n % 12 + 1:02}-01,"{name}",{value},{unit}' for n, value in enumerate(values)]
    return parse_record("\n".join(["date,test,value,unit", *rows]).encode())


def drawing(values, name="Creatinine", unit="mg/dL"):
    return ElementTree.fromstring(plots(ranked(record=series(name, values, unit), age=50, sex="male"))[0].svg)


def numbers(svg, name, attribute):
    return [float(number) for number in re.findall(r"[\d.]+", svg.find(f"*[@class='{name}']").get(attribute))]


def dots(svg):
    return [(float(dot.get("cx")), float(dot.get("cy"))) for dot in svg.findall("{*}circle")]


@pytest.mark.parametrize("render", [html_report, rendered_markdown])
def test_a_report_holds_every_part(render, result):
    result["skipped"].append({"item": "row 9", "reason": "it has no date", "count": 3})
    html = render(result)
    leader = result["ranking"][0]
    largest = max(leader["evidence"], key=lambda term: term["value"])
    expected = [
        *(result["advice"], result["disclaimer"], result["kb"]["sha256"], result["software"], result["script"]),
        *(entry["name"] for entry in result["ranking"] + result["also"]),
        *(largest["label"], largest["row"], f"{largest['value']:+.2f}"),
        *(test for item in result["tests"] for test in item["tests"]),
        *(turn[part] for turn in result["dialogue"] for part in ("question", "reply")),
        *("Tired, and my ankles swell.", "Not understood: “Snorkish”", "row 9: it has no date (×3)"),
    ]
    assert [text for text in expected if " ".join(text.split()) not in visible(html)] == []
    assert len(re.findall('role="img"|<img src="data:image/svg', html)) == len(result["inputs"]["record"]["series"])
    assert not re.search(r'(src|href)="(?!data:)|url\(|<script|@import', html)


def test_the_weights_shown_add_up_to_each_energy(result):
    sections = re.findall(r"<details.*?</details>", html_report(result), re.S)
    for section, entry in zip(sections, result["ranking"] + result["also"], strict=True):
        *terms, total = (float(n.replace("−", "-")) for n in re.findall(r"[+−]\d+\.\d\d", section))
        assert sum(terms) == pytest.approx(entry["energy"], abs=0.005 * len(terms))
        assert total == pytest.approx(entry["energy"], abs=0.005)


@pytest.mark.parametrize("render", [html_report, rendered_markdown])
def test_users_text_stays_text(render):
    html = render(ranked(messages=[("user", f"cough\n# {MARKUP}")], record=series(MARKUP, [1, 2, 3], "<b>")))
    assert f"cough # {MARKUP}" in visible(html)
    assert visible(html).count(MARKUP) > 1
    assert not re.search("<script|<a |<em>c", html)


@pytest.mark.parametrize("render", [html_report, rendered_markdown])
def test_a_result_with_nothing_in_it(render):
    assert "No explanation could be ranked" in visible(render(ranked(messages=[("user", "snorkish")])))


def test_a_plot_puts_each_part_where_the_numbers_are():
    svg = drawing([0.6, 0.95, 1.3, 1.65, 2.0, 2.35, 2.7])
    points = dots(svg)
    _, bottom, _, top, _ = numbers(svg, "range", "d")
    assert (bottom, top) == (points[0][1], points[2][1])  # a man's range is 0.6 to 1.3
    assert numbers(svg, "fit", "points") == pytest.approx([*points[0], *points[-1]], abs=1)
    outline = numbers(svg, "interval", "points")
    assert outline[1] < points[0][1] < outline[-1]
    assert svg.find("*[@class='step']") is None


def test_a_step_is_drawn_between_its_two_results():
    svg = drawing([0.9, 0.92, 0.88, 0.91, 0.9, 2.0, 2.05, 1.98, 2.02])
    assert dots(svg)[4][0] < numbers(svg, "step", "d")[0] < dots(svg)[5][0]


@pytest.mark.parametrize("values", [[1], [0, 0, 0, 0, 0], [1, 2], ["<0.1", "<0.1", 5], [-1e9, 1e-9, 1e9, 3]])
def test_awkward_series_are_drawn_inside_the_frame(values):
    points = dots(drawing(values, "Odd test", "u"))
    assert len(points) == len(values)
    assert all(0 < x < 340 and 0 < y < 150 for x, y in points)


def test_a_long_series_keeps_its_spike():
    heights = numbers(drawing([1] * 150 + [4] + [1] * 149), "results", "points")[1::2]
    assert len(set(heights)) == 2


@pytest.mark.parametrize("empty", [False, True])
def test_the_bundle_validates(empty, result):
    result = ranked(messages=[("user", "snorkish")]) if empty else result
    bundle = fhir_bundle(result)
    assert Bundle(bundle, strict=True).as_json() == bundle  # R4's elements and cardinalities
    TypedBundle.model_validate(bundle)  # the formats of its primitives
    text = json.dumps(bundle)
    assert not re.search(r': (null|\[\]|""|\{\})', text)
    assert set(re.findall(r'"reference": "(.*?)"', text)) <= {entry["fullUrl"] for entry in bundle["entry"]}
    main, *others = (e["resource"] for e in bundle["entry"] if e["resource"]["resourceType"] == "RiskAssessment")
    assert [(p["outcome"]["text"], p["probabilityDecimal"]) for p in main.get("prediction", [])] == [
        (entry["name"], pytest.approx(entry["probability"], abs=1e-4)) for entry in result["ranking"]
    ]
    assert len(others) == len({entry["problem"] for entry in result["also"]})


@pytest.mark.parametrize(("command", "name", "start"), [("rank", "r.html", "<!doctype"), ("consult", "r.md", "# ")])
def test_the_flags_write_private_files(command, name, start, cotc, labs, tmp_path):
    report, bundle = tmp_path / name, tmp_path / "bundle.json"
    flags = ["--kb", "common", "--text", "tired", "--json", "--report", report, "--fhir", bundle]
    code, out, _ = cotc(command, labs, *flags)
    assert code == 0
    assert report.read_text().startswith(start)
    for file in (report, bundle):
        assert json.loads(out)["kb"]["sha256"] in file.read_text()
        assert stat.S_IMODE(file.stat().st_mode) == 0o600


@pytest.mark.parametrize(
    ("flag", "name", "cause"),
    [("--report", "r.pdf", ".html or .md"), ("--report", "no/r.md", "folder"), ("--fhir", "labs.csv", "overwrite")],
)
def test_a_bad_file_name_is_refused_before_any_question(flag, name, cause, cotc, write, labs, tmp_path):
    code, _, error = cotc("consult", write("labs.csv", labs.read_bytes()), flag, tmp_path / name)
    assert (code, cause in error, "troubling" in error) == (2, True, False)
