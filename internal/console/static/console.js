// Conveniences only: every page works without this.
"use strict";

for (const button of document.querySelectorAll("button.copy")) {
  button.hidden = !navigator.clipboard; // which needs HTTPS or localhost
  const name = button.closest("dd")?.previousElementSibling?.textContent;
  if (name) button.title = `Copy: ${name}`;
  button.addEventListener("click", async () => {
    const copied = navigator.clipboard.writeText(button.previousElementSibling.textContent);
    button.textContent = await copied.then(() => "Copied", () => "Not copied");
    setTimeout(() => (button.textContent = "Copy"), 1500);
  });
}

const form = document.getElementById("upload");
if (form) {
  const { file, text } = form.elements;
  const send = (files, pasted) => {
    file.files = files;
    text.value = pasted;
    form.requestSubmit();
  };
  const carriesFiles = (event) => event.dataTransfer.types.includes("Files");

  document.getElementById("can-drop").hidden = false;
  // The server takes one of the two, so filling one empties the other.
  file.addEventListener("change", () => (text.value = ""));
  text.addEventListener("input", () => (file.value = ""));

  document.addEventListener("dragover", (event) => {
    if (!carriesFiles(event)) return;
    event.preventDefault();
    form.classList.add("dropping");
  });
  document.addEventListener("dragleave", () => form.classList.remove("dropping"));
  document.addEventListener("drop", (event) => {
    if (!carriesFiles(event)) return;
    event.preventDefault();
    form.classList.remove("dropping");
    send(event.dataTransfer.files, "");
  });
  document.addEventListener("paste", (event) => {
    const { files } = event.clipboardData;
    const pasted = files.length ? "" : event.clipboardData.getData("text");
    if (files.length || (pasted && event.target !== text)) {
      event.preventDefault();
      send(files, pasted);
    }
  });
}
