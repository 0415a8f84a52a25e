/** Draws the two ways to bring traces in: the settings for an exporter, and a form for files. */
import { html, nothing } from "lit-html";

import { goTo, post } from "../shared/api";
import { fill } from "../shared/i18n";
import { Activity, errorNote, onSubmit } from "../shared/page";
import type { ImportedTrajectories } from "../shared/schema";
import { field, fileField } from "../shared/widgets";
import { uploadParts } from "./file-parts";

// This is well below the limit on an upload, so that each part is stored in a few seconds.
const PART_BYTES = 16 * 2 ** 20;

export class Intake {
  private importing: Activity;
  private ids = new Set<number>();
  private failures: string[] = [];

  constructor(
    private page: { list: string; tokens: string },
    private onImported: () => unknown,
    redraw: () => void,
  ) {
    this.importing = new Activity(redraw);
  }

  private async upload(values: FormData) {
    const files = values.getAll("file") as File[];
    this.ids = new Set();
    this.failures = [];
    for (const file of files) {
      try {
        for (const part of await uploadParts(file, PART_BYTES)) {
          values.set("file", part, file.name);
          const imported = await post<ImportedTrajectories>("trajectories/import/", values);
          for (const id of imported.ids) this.ids.add(id);
        }
      } catch (error) {
        this.failures.push(`${file.name}: ${(error as Error).message}`);
      }
    }
    if (this.ids.size === 1 && files.length === 1) goTo(`${this.page.list}${[...this.ids][0]}/`);
    else if (this.ids.size) await this.onImported();
  }

  view() {
    const submit = onSubmit((values) => this.importing.run(() => this.upload(values)));
    const done = ngettext(
      "%(count)s trajectory imported.",
      "%(count)s trajectories imported.",
      this.ids.size,
    );
    const settings = [
      `OTEL_EXPORTER_OTLP_ENDPOINT=${location.origin}`,
      "OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf",
      "OTEL_EXPORTER_OTLP_HEADERS=Authorization=Bearer%20TOKEN",
    ];
    return html`<div class="ep-pair">
      <div class="ep-stack ep-tight">
        <h3>${gettext("From a running app")}</h3>
        <pre class="ep-code ep-select-all">${settings.join("\n")}</pre>
        <p class="ep-muted">
          ${gettext("For the Langfuse SDK, set LANGFUSE_BASE_URL to this site, LANGFUSE_SECRET_KEY to the token, and any public key.")}
          <a class="ep-link" href=${this.page.tokens}>${gettext("Make a token")}</a>
        </p>
      </div>
      <form class="ep-stack ep-tight" @submit=${submit}>
        ${fileField(gettext("From files"), gettext("JSON or JSONL: a list of messages, request and response bodies, OTLP/JSON, or a log of tau-bench, SWE-agent or OpenHands."), { multiple: true })}
        <div class="ep-pair">
          ${field(gettext("App"), html`<input name="app" maxlength="200" placeholder=${gettext("As the file says")} />`)}
          ${field(gettext("Environment"), html`<input name="environment" maxlength="200" placeholder=${gettext("As the file says")} />`)}
        </div>
        <p class="ep-row">
          <button class="ep-button" aria-disabled=${this.importing.busy}>${this.importing.busy ? gettext("Importing…") : gettext("Import")}</button>
          <span role="status">${this.ids.size ? fill(done, { count: this.ids.size }) : nothing}</span>
        </p>
        ${this.failures.map(errorNote)}
      </form>
    </div>`;
  }
}
