// The server draws each section, with users' text escaped. This script moves data, focus and bars.

const $ = (id) => document.getElementById(id);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const TOKEN = `consultation ${location.pathname}`; // kept for this tab alone, so that it survives a reload
// The readers word their remedies for the command line.
const FIELDS = { "--date-order": "Date order", "--decimal": "Decimal mark", "--patient": "Patient ID" };

let view = null;
let files = [];
let mostBytes = Infinity;
let busy = false;

async function call(method, path, body) {
  const response = await fetch(`${location.origin}${location.pathname}page/${path}`, {
    method,
    headers: { "Content-Type": "application/json", "X-Consultation": sessionStorage.getItem(TOKEN) ?? "" },
    body: body && JSON.stringify(body),
  }).catch(() => {
    throw new Error("the server cannot be reached; check that it is running, and try again");
  });
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(detail ?? `the server answered ${response.status}`), { status: response.status });
}

const json = async (...request) => (await call(...request)).json();

function complain(message) {
  const flag = Object.keys(FIELDS).find((name) => message.includes(name));
  if (flag) {
    message = `${message.slice(0, message.lastIndexOf(";"))}; set “${FIELDS[flag]}” and begin again`;
    $("reading").open = true;
    $(flag.slice(2).replace("-", "_")).focus();
  }
  $("error").textContent = `${message.replace(/^[a-z]+ /, (word) => word[0].toUpperCase() + word.slice(1))}.`;
}

async function attempt(action) {
  if (busy) return;
  busy = true;
  document.body.setAttribute("aria-busy", "true");
  $("error").textContent = "";
  try {
    await action();
  } catch (error) {
    if (error.status === 404) showOpening();
    if (error.status === 409) {
      await json("GET", "consultation").then(show, () => {});
      error.message = "this consultation had already moved on; here is where it stands";
    }
    complain(error.message);
  } finally {
    busy = false;
    document.body.setAttribute("aria-busy", "false");
  }
}

function showOpening() {
  sessionStorage.removeItem(TOKEN);
  view = null;
  for (const id of ["urgency", "question", "differential", "findings", "trends", "more"]) $(id).replaceChildren();
  $("words").value = "";
  showMode();
  $("story").focus();
}

function showMode() {
  const emergency = view?.urgency === "emergency";
  $("opening").hidden = Boolean(view);
  $("consultation").hidden = $("actions").hidden = !view;
  document.body.classList.toggle("in-emergency", emergency);
  document.title = emergency ? "Emergency: get help now" : "Consultation";
}

function showMovement(before) {
  const calm = matchMedia("(prefers-reduced-motion: reduce)").matches;
  for (const row of before.size ? all("[data-share]") : []) {
    const [was, now] = [before.get(row.dataset.key), Number(row.dataset.share)];
    const points = Math.round(100 * now) - Math.round(100 * (was ?? now));
    const moved = points ? `${points > 0 ? "▲" : "▼"} ${Math.abs(points)}` : "";
    row.querySelector(".moved").textContent = was === undefined && now >= 0.05 ? "new" : moved;
    if (calm || now < 0.001) continue;
    const transform = [`scaleX(${(was ?? 0) / now})`, "none"];
    row.querySelector(".bar rect").animate({ transform }, { duration: 600, easing: "ease-out" });
  }
}

function show(next) {
  const before = new Map(all("[data-share]").map((row) => [row.dataset.key, Number(row.dataset.share)]));
  const opened = new Set(all("details[data-key][open]").map((part) => part.dataset.key));
  for (const [id, html] of Object.entries(next.html)) {
    // An unchanged alert is left alone, or a screen reader would repeat it.
    if (!["urgency", "trends"].includes(id) || html !== view?.html[id]) $(id).innerHTML = html;
  }
  view = next;
  for (const part of all("details[data-key]")) part.open ||= opened.has(part.dataset.key);
  const asked = view.question?.findings.length;
  $("words-label").textContent = asked ? "Or answer in words" : view.question ? "Your answer" : "Anything to add?";
  $("send").textContent = asked > 1 ? "Continue" : "Send";
  $("send").classList.toggle("primary", Boolean(view.question) && asked !== 1);
  $("skip").textContent = view.question?.kind === "anything-else" ? "Nothing else" : "Skip";
  $("shortcuts").hidden = !view.question;
  showMode();
  showMovement(before);
}

function showQuestion(next) {
  show(next);
  const open = view.question && !view.question.findings.length;
  (open ? $("words") : $("question").querySelector("h2")).focus({ preventScroll: true });
  scrollTo(0, 0);
}

function begin(opening) {
  return attempt(async () => {
    if (JSON.stringify(opening).length > mostBytes) throw new Error("the files are too large together; choose fewer");
    const first = await json("POST", "consultation", opening);
    sessionStorage.setItem(TOKEN, first.token);
    $("opening").reset();
    setFiles([]);
    showQuestion(first);
  });
}

function reply(command) {
  const pressed = all("[aria-pressed=true]", $("question"));
  const answers = Object.fromEntries(pressed.map((b) => [b.closest("fieldset").dataset.finding, b.dataset.answer]));
  const text = $("words").value;
  const send = (body) => json("POST", "reply", { turn: view.turn, ...body });
  return attempt(async () => {
    // Skipping or finishing keeps whatever was already chosen or typed.
    const started = pressed.length > 0 || text.trim() !== "";
    showQuestion(await send(command && !started ? { text: command } : { text, answers }));
    $("words").value = "";
    if (command === "stop" && view.question) showQuestion(await send({ text: command }));
  });
}

function choose(button) {
  if (busy) return;
  for (const other of button.parentElement.children) other.setAttribute("aria-pressed", other === button);
  if (view.question.findings.length === 1) reply();
}

async function correct(select) {
  const finding = select.dataset.correct;
  const before = view;
  await attempt(async () => show(await json("POST", "correction", { turn: view.turn, finding, status: select.value })));
  if (view === before) $("findings").innerHTML = view.html.findings; // it failed, so show what still holds
  all("[data-correct]").find((other) => other.dataset.correct === finding)?.focus();
}

async function download(name) {
  const href = URL.createObjectURL(await (await call("GET", `files/${name}`)).blob());
  element("a", { href, download: `consultation-${name}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function setFiles(chosen) {
  files = chosen;
  const remove = (file) => ({ type: "button", className: "quiet", onclick: () => setFiles(files.filter((f) => f !== file)) });
  $("files").replaceChildren(...files.map((file) => element("li", {}, `${file.name} `, element("button", remove(file), "Remove"))));
}

function encoded(file) {
  return new Promise((resolve, reject) => {
    if ((file.size * 4) / 3 > mostBytes) {
      return reject(new Error(`${file.name} is over ${Math.floor(mostBytes * 0.75e-6)} MB; give a part of it`));
    }
    const reader = new FileReader();
    reader.onload = () => resolve({ name: file.name, content: reader.result.split(",")[1] ?? "" });
    reader.onerror = () => reject(new Error(`${file.name} cannot be read; choose a file, not a folder`));
    reader.readAsDataURL(file);
  });
}

function addFiles(list) {
  const chosen = [...list];
  return attempt(async () => {
    if (view) throw new Error("a file can be added only at the start; save the report, and start again");
    setFiles([...files, ...(await Promise.all(chosen.map(encoded)))]);
  });
}

document.addEventListener("click", ({ target }) => {
  if (target.dataset.answer) choose(target);
  if (target.dataset.say) reply(target.dataset.say);
  if (target.dataset.download) attempt(() => download(target.dataset.download));
});
$("findings").onchange = ({ target }) => correct(target);
$("picker").onchange = ({ target }) => addFiles(target.files).then(() => (target.value = ""));
$("reply").onsubmit = (event) => {
  event.preventDefault();
  reply();
};
$("opening").onsubmit = (event) => {
  event.preventDefault();
  const stated = ["sex", "patient", "date_order", "decimal"].map((id) => [id, $(id).value || null]);
  begin({ text: $("story").value, files, age: $("age").value ? Number($("age").value) : null, ...Object.fromEntries(stated) });
};
$("again").onclick = () => {
  if (!confirm("Delete this consultation and start again?")) return;
  attempt(() => call("DELETE", "consultation").then(showOpening));
};
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
    if (type === "drop") addFiles(event.dataTransfer.files);
  });
}

attempt(async () => {
  const setup = await json("GET", "setup");
  mostBytes = setup.bytes;
  $("privacy").textContent = setup.model
    ? "Some of what you type goes to the language model that this server uses."
    : "What you enter stays on this server.";
  for (const { title, about, ...opening } of setup.examples) {
    const parts = [element("b", {}, title), element("small", {}, about)];
    $("examples").append(element("button", { type: "button", onclick: () => begin(opening) }, ...parts));
  }
  if (sessionStorage.getItem(TOKEN)) showQuestion(await json("GET", "consultation"));
  else showOpening();
});
