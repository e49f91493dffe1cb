/* Importing a file of tests. It goes as the request's body, as it does through the API. */

const form = document.getElementById("import");
const [button, refusal] = [form.querySelector("button"), form.querySelector("[role=alert]")];

function mediaType({ name }) {
  if (/\.parquet$/i.test(name)) return "application/vnd.apache.parquet";
  return /\.(jsonl|ndjson)(\.gz)?$/i.test(name) ? "application/x-ndjson" : "text/csv";
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const [body] = form.file.files;
  const headers = { Accept: "application/json", "Content-Type": mediaType(body), "X-CSRF-Token": form.csrf.value };
  button.disabled = true;
  try {
    const response = await fetch(`${form.action}?mode=${form.mode.value}`, { method: "POST", headers, body });
    if (response.ok) return location.assign(form.action);
    refusal.textContent = `Nothing was changed. ${(await response.json()).detail}`;
  } catch {
    refusal.textContent = "The server did not answer. Sending the file again is safe.";
  }
  refusal.hidden = button.disabled = false;
});
