// Images for the next message: picked, pasted or dropped.

export function attachImages(form, tray, picker) {
  const store = () => (form.elements.images.value = [...tray.querySelectorAll("img")].map(({ src }) => src.split(",")[1]).join(" "));

  function add(file) {
    if (!picker.accept.split(", ").includes(file.type)) {
      form.querySelector(".error").textContent = `${file.name} is no PNG, JPEG, GIF or WebP image. Type @ to attach a file.`;
      return;
    }
    const reader = new FileReader();
    reader.onload = () => {
      const button = Object.assign(document.createElement("button"), { type: "button", title: `Remove ${file.name}` });
      button.append(Object.assign(new Image(), { src: reader.result, alt: "" }));
      button.onclick = () => (button.remove(), store());
      tray.append(button);
      store();
    };
    reader.readAsDataURL(file);
  }

  function take(event, { files }) {
    if (files.length) event.preventDefault();
    [...files].forEach(add);
  }

  picker.addEventListener("change", (event) => (take(event, picker), (picker.value = "")));
  form.addEventListener("paste", (event) => take(event, event.clipboardData));
  addEventListener("drop", (event) => take(event, event.dataTransfer));
  addEventListener("dragover", (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
  form.addEventListener("posted", () => (tray.replaceChildren(), store()));
}
