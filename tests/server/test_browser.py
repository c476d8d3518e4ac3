"""The page and the playground in headless Chromium."""

import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

LABS = Path(__file__).parents[2] / "examples/labs.csv"
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-quic", "--no-proxy-server"]
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=flags)


@pytest.fixture
def page(browser):
    """Fails a test in which a script throws, or anything is asked of another host."""
    faults = []

    def own_host_only(route):
        if route.request.url.startswith("http://127.0.0.1:"):
            return route.continue_()
        faults.append(route.request.url)
        return route.abort()

    with browser.new_context() as context:
        context.route("**/*", own_host_only)
        context.set_default_timeout(30_000)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        yield page
    assert faults == []


def settled(page):
    expect(page.locator("body")).to_have_attribute("aria-busy", "false")


def begin(page, url, story, file=None):
    page.goto(str(url))
    page.get_by_label("What is troubling you?").fill(story)
    if file:
        page.set_input_files("#picker", file)
        expect(page.locator("#files")).to_contain_text(file.name)
    page.get_by_role("button", name="Begin").click()
    settled(page)


def shares(page):
    return page.eval_on_selector_all("[data-share]", "rows => rows.map(row => row.dataset.share)")


def test_a_whole_consultation(page, client):
    begin(page, client.base_url, "I'm a 58-year-old man, tired, with a fever.", LABS)
    creatinine = page.locator("figure").filter(has=page.get_by_text("Creatinine", exact=True))
    for part in (".range", ".interval", ".fit"):
        expect(creatinine.locator(part)).to_be_visible()

    before, asked = shares(page), page.locator("fieldset").first.get_attribute("data-finding")
    buttons = page.get_by_role("button", name="Yes", exact=True).all()
    for button in buttons:
        button.click()
    if len(buttons) > 1:
        page.get_by_role("button", name="Continue").click()
    expect(page.locator(f'[data-correct="{asked}"]')).to_have_value("present")
    assert shares(page) != before

    shown = page.inner_text("#reply"), shares(page)
    page.reload()
    settled(page)
    assert (page.inner_text("#reply"), shares(page)) == shown

    page.locator(".disease summary").first.click()
    page.select_option('[data-correct="HP:0001945"]', "absent")
    settled(page)
    assert shares(page) != shown[1]
    expect(page.locator(".disease[open]").get_by_role("columnheader", name="Against")).to_have_count(1)

    page.fill("#words", "my urine is foamy")
    page.get_by_role("button", name="Finish now").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download the report").click()
    report = download.value.path().read_text()
    assert "my urine is foamy" in report
    assert "corrected by the person" in report

    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Start again").click()
    expect(page.get_by_label("What is troubling you?")).to_be_focused()


def test_by_keyboard_alone(page, client):
    page.goto(str(client.base_url))
    expect(page.locator("#story")).to_be_focused()
    page.keyboard.type("I'm a 34-year-old woman with a cough.")

    def press(selector):
        for _ in range(30):
            page.keyboard.press("Tab")
            if page.locator(f"{selector}:focus").count():
                page.keyboard.press("Enter")
                return settled(page)
        raise AssertionError(f"Tab never reaches {selector}")

    press("#opening .primary")
    expect(page.locator("#question h2")).to_be_focused()
    grouped, asked = page.locator("fieldset").count() > 1, page.locator("fieldset").first.get_attribute("data-finding")
    press("[data-answer=absent]")
    if grouped:
        press("#send")
    expect(page.locator(f'[data-correct="{asked}"]')).to_have_value("absent")
    press(".disease > summary")
    expect(page.locator(".disease[open]")).to_have_count(1)


def test_an_emergency_stays_in_sight_on_a_phone(page, client):
    page.set_viewport_size({"width": 340, "height": 700})
    begin(page, client.base_url, "I'm 63, with crushing chest pain spreading to my left arm.", LABS)
    page.locator(".disease summary").first.click()
    page.locator("footer").scroll_into_view_if_needed()
    expect(page.get_by_role("alert").get_by_text("Call your local emergency number")).to_be_in_viewport(ratio=1)
    assert page.title().startswith("Emergency")
    assert page.evaluate("document.documentElement.scrollWidth") <= 340


def test_a_dropped_file_with_unclear_dates_and_markup(page, serve):
    markup = "<img src=x class=intruder>"
    page.goto(f"{serve(path='/cotc').base_url}/cotc")
    page.fill("#story", f"cough {markup}")
    content = f"date,test,value\n01/02/2024,{markup},1\n03/04/2024,{markup},2\n"
    dropped = page.evaluate_handle(
        "text => { const data = new DataTransfer(); data.items.add(new File([text], 'a.csv')); return data; }", content
    )
    page.dispatch_event("#drop", "drop", {"dataTransfer": dropped})
    expect(page.locator("#files")).to_contain_text("a.csv")
    page.get_by_role("button", name="Begin").click()
    expect(page.locator("#error")).to_contain_text("set “Date order”")
    page.get_by_label("Date order").select_option("dmy")
    page.get_by_role("button", name="Begin").click()
    expect(page.locator("figure")).to_contain_text(markup)
    expect(page.locator("figure")).to_contain_text("01 Feb 2024")
    expect(page.locator(".intruder")).to_have_count(0)


@pytest.mark.parametrize("with_model", [False, True])
def test_the_chat_playground(with_model, page, serve, scripted_model):
    model = scripted_model({"picks": []}) if with_model else None
    page.goto(f"{serve(model=model, path='/cotc').base_url}/cotc/chat/playground/", wait_until="networkidle")
    for words, reply in (
        ("I'm 34, with a cough. Snorkish wheezlesque gurglings", "?"),
        ("stop", "Possible explanation"),
    ):
        page.get_by_placeholder("Send a message").fill(words)
        page.keyboard.press("Enter")
        expect(page.get_by_text(reply).first).to_be_visible()
    expect(page.get_by_text("could not match")).to_have_count(0)
    assert not with_model or len(model.prompts) == 1
