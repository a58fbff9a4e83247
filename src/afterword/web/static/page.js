// Every page works without this script. It adds results as you type, keyboard shortcuts, and a light or dark theme.
"use strict";

const root = document.documentElement;
const TYPING = "textarea, select, input:not([type=checkbox])";
if (localStorage.theme) root.dataset.theme = localStorage.theme;

function switchTheme() {
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.theme = root.dataset.theme = isDark ? "light" : "dark";
}

// Refresh the results as the form changes. Only one request runs at a time, and another follows if the form has
// changed meanwhile. The browser parses the answer, so this script never makes markup of a string. What is typed
// stays out of the address bar, and so out of the browser's history.
function makeLive(form) {
  const live = document.getElementById("live");
  let isBusy = false, isStale = false, timer;
  function load() {
    isStale = isBusy;
    if (isBusy) return;
    isBusy = true;
    live.setAttribute("aria-busy", "true");
    const fields = new URLSearchParams(new FormData(form)), request = new XMLHttpRequest();
    request.open(form.method, form.method === "get" ? `${form.action}?${fields}` : form.action);
    request.responseType = "document";
    request.onloadend = () => {
      isBusy = false;
      const page = request.response;
      const answer = page?.getElementById("live")?.childNodes ?? page?.querySelectorAll("[role=alert]");
      live.replaceChildren(...(answer ?? ["Afterword does not answer. Run `afterword ui`, and use its new address."]));
      live.removeAttribute("aria-busy");
      if (isStale) load();
    };
    request.send(form.method === "get" ? null : fields);
  }
  form.addEventListener("input", () => {
    live.setAttribute("aria-busy", "true");
    clearTimeout(timer);
    timer = setTimeout(load, 80);
  });
}

function move(step) {
  const items = [...document.querySelectorAll("[data-item]")];
  items[items.indexOf(document.activeElement.closest("[data-item]")) + step]?.focus();
}

// Click the control whose data-key is this key, in the focused item or outside all items. Return whether one was found.
function press(key) {
  const item = document.activeElement.closest("[data-item]"), editor = item?.querySelector("textarea");
  if (editor && editor.value !== editor.defaultValue && "abr".includes(key)) {
    key === "a" ? editor.form.requestSubmit() : editor.focus(); // This keeps an edit from being thrown away.
    return true;
  }
  const control = [...document.querySelectorAll("[data-key]")].find(
    (each) => each.dataset.key === key && [item, null].includes(each.closest("[data-item]")),
  );
  control?.click();
  control?.closest("details")?.querySelector("textarea")?.focus();
  return Boolean(control);
}

function onKey(event) {
  const { key, target } = event, search = document.querySelector("[type=search]");
  if (key === "Enter" && (event.ctrlKey || event.metaKey) && target.matches(TYPING)) target.form.requestSubmit();
  else if (event.ctrlKey || event.metaKey || event.altKey) return;
  else if (key === "ArrowDown" && target === search) move(1);
  else if (key === "Escape" && target.closest("[data-item]")) target.closest("[data-item]").focus();
  else if (target.matches(TYPING) || (key === "Enter" && !target.matches("[data-item]"))) return;
  else if (key === "j" || key === "k") move(key === "j" ? 1 : -1);
  else if (key === "/" && search) search.focus();
  else if (event.repeat || !press(key)) return; // A key that is held down must not rule on the whole queue.
  event.preventDefault();
}

addEventListener("pageshow", () => document.querySelectorAll("[data-live] [type=search]").forEach((each) => {
  if (each.value !== each.defaultValue) each.dispatchEvent(new Event("input", { bubbles: true }));
}));
addEventListener("DOMContentLoaded", () => {
  document.getElementById("theme").addEventListener("click", switchTheme);
  document.getElementById("back")?.addEventListener("click", () => history.back());
  document.querySelectorAll("form[data-live]").forEach(makeLive);
  document.addEventListener("keydown", onKey);
});
