// This script sends forms without leaving the page, follows turns that are under way, and keeps the unsent question.
"use strict";

const $ = (selector, root = document) => root.querySelector(selector);
const parse = (html) => new DOMParser().parseFromString(html, "text/html");
const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
let attached = [];
let shownPath;
let toastTimer;

document.cookie = `askhop-zone=${Intl.DateTimeFormat().resolvedOptions().timeZone}; path=/; max-age=31536000; samesite=lax`;

function toast(text) {
  $("#toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("#toast").textContent = ""), 3000 + 60 * text.length);
}

function start() {
  const main = $("#main"), composer = $("#composer");
  shownPath = location.pathname;
  if (!main) return;
  toast($("#toast").textContent);
  document.querySelectorAll(".turn").forEach(follow);
  if (!composer) return;
  composer.question.value = sessionStorage.getItem(composer.action) ?? "";
  showAttached();
  if (!location.hash) [...main.querySelectorAll(".turn")].at(-1)?.scrollIntoView();
  if (matchMedia("(hover: hover)").matches) composer.question.focus();
}

// Each part of a turn is replaced only when the server's HTML for it changes, so that focus and selections last.
async function follow(turn) {
  const shown = [...turn.children].map((part) => part.outerHTML);
  for (let wait = 50; +turn.dataset.poll; wait = document.hidden ? 2000 : +turn.dataset.poll) {
    await sleep(wait);
    if (!turn.isConnected) return;
    const response = await fetch(turn.dataset.url).catch(() => null);
    const html = await response?.text().catch(() => "");
    if (!turn.isConnected || $("form[aria-busy]")) continue; // That form may be deleting the turn.
    if (response?.status < 500 && !response.ok) return location.reload();
    if (!html || !response.ok) {
      toast($("#toast").dataset.offline);
      await sleep(2000);
      continue;
    }
    const main = $("#main"), fresh = $(".turn", parse(html)), wasRunning = turn.matches(".running");
    const isAtEnd = main.scrollHeight - main.scrollTop - main.clientHeight < 80;
    for (const { name, value } of fresh.attributes) turn.setAttribute(name, value);
    [...fresh.children].forEach((part, position) => {
      if (part.outerHTML === shown[position]) return;
      shown[position] = part.outerHTML;
      const old = turn.children[position], steps = $("details", old);
      if (steps && wasRunning === turn.matches(".running")) $("details", part)?.toggleAttribute("open", steps.open);
      old.replaceWith(part);
    });
    if (isAtEnd) main.scrollTop = main.scrollHeight;
    if (wasRunning && !turn.matches(".running")) $("#spoken").textContent = $(".answer", turn).innerText + $(".remarks", turn).innerText;
    if (turn.dataset.heading) {
      document.querySelectorAll("[data-title]").forEach((title) => (title.textContent = turn.dataset.heading));
      document.title = `${turn.dataset.heading} · askhop`;
    }
  }
}

async function send(form) {
  const isQuestion = form.id === "composer", body = new FormData(form);
  if (form.ariaBusy || (isQuestion && !form.question.value.trim() && !attached.length)) return;
  if (isQuestion) body.delete("files");
  if (isQuestion) attached.forEach((file) => body.append("files", file));
  form.ariaBusy = "true";
  try {
    const response = await fetch(form.action, { method: "POST", body });
    const page = parse(await response.text());
    if (!response.ok) return toast($("[role=alert]", page)?.textContent ?? $("#toast").dataset.offline);
    const isElsewhere = new URL(response.url).pathname !== location.pathname, scrolled = $("#main").scrollTop;
    if (isQuestion) sessionStorage.removeItem(form.action);
    if (isQuestion || isElsewhere) attached = [];
    history[isElsewhere ? "pushState" : "replaceState"](null, "", response.url);
    document.title = page.title;
    document.body.replaceWith(page.body);
    start();
    if (!isElsewhere && !$(".running")) $("#main").scrollTop = scrolled;
  } catch {
    toast($("#toast").dataset.offline);
  } finally {
    form.ariaBusy = null;
  }
}

function attach(files) {
  const { megabytes, large } = $("#composer").files.dataset;
  for (const file of files) {
    if (file.size > megabytes * 2 ** 20) toast(large.replace("{name}", () => file.name));
    else attached.push(file);
  }
  showAttached();
}

function showAttached() {
  const list = $("#composer ul");
  list.replaceChildren(...attached.map((file) => {
    const item = document.createElement("li"), button = item.appendChild(document.createElement("button"));
    Object.assign(button, { type: "button", className: "chip", textContent: file.name });
    button.ariaLabel = list.dataset.remove.replace("{name}", () => file.name);
    button.onclick = () => {
      attached = attached.filter((other) => other !== file);
      showAttached();
    };
    return item;
  }));
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method !== "post" || "plain" in form.dataset) return;
  event.preventDefault();
  if (!form.dataset.confirm) return send(form);
  const dialog = $("#confirm");
  $("p", dialog).textContent = form.dataset.confirm;
  dialog.returnValue = "";
  dialog.onclose = () => dialog.returnValue && send(form);
  dialog.showModal();
});

document.addEventListener("click", async ({ target }) => {
  const link = target.closest("a[href]"), data = target.closest("button, .claim")?.dataset ?? {};
  if (link && link.origin !== location.origin) Object.assign(link, { target: "_blank", rel: "noreferrer" });
  if (link) return;
  if (data.claim && getSelection().isCollapsed) document.getElementById(data.claim).showPopover();
  if (data.dialog) document.getElementById(data.dialog).showModal();
  if ("close" in data) target.closest("dialog").close();
  if ("example" in data) {
    $("#composer").question.value = target.textContent;
    $("#composer").question.focus();
  }
  if ("copy" in data) {
    await navigator.clipboard.writeText(data.copy || $("code", target.closest(".code")).textContent);
    toast($("#toast").dataset.copied);
  }
});

// The claim whose evidence is open is lit in the answer.
document.addEventListener("toggle", ({ target, newState }) => {
  if (!target.matches(".evidence")) return;
  document.querySelectorAll(`[data-claim="${target.id}"]`).forEach((words) => words.classList.toggle("lit", newState === "open"));
}, true);

document.addEventListener("keydown", (event) => {
  const isEnter = event.key === "Enter" && !event.shiftKey && !event.isComposing;
  if (isEnter && event.target.name === "question" && matchMedia("(hover: hover)").matches) {
    event.preventDefault();
    event.target.form.requestSubmit();
  }
});

document.addEventListener("input", ({ target }) => {
  if (target.name === "question") sessionStorage.setItem(target.form.action, target.value);
  if (target.type !== "file") return;
  attach(target.files);
  target.value = "";
});

for (const kind of ["paste", "dragover", "drop"]) {
  document.addEventListener(kind, (event) => {
    const { types, files } = event.clipboardData ?? event.dataTransfer;
    // Text that is copied from an office program comes with a picture of itself.
    if (!$("#composer") || !types.includes("Files") || (kind === "paste" && types.includes("text/plain"))) return;
    event.preventDefault();
    attach(files);
  });
}

addEventListener("popstate", () => location.pathname !== shownPath && location.reload());
start();
