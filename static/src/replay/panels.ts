import { html } from "lit-html";

import { Activity, errorNote, loadingNote } from "../shared/page";

/** One way to look at a turn. It is made when first opened, and holds what it fetched until the turn is left. */
export abstract class Panel {
  readonly ready: Promise<unknown>;
  protected loading: Activity;

  constructor(protected redraw: () => void) {
    this.loading = new Activity(redraw);
    // A subclass sets its fields only after this constructor.
    this.ready = Promise.resolve().then(() => this.loading.run(() => this.load()));
  }

  protected abstract load(): Promise<unknown>;
  protected abstract loaded(): unknown;

  view(): unknown {
    const { error } = this.loading;
    if (!error) return this.loaded() ?? loadingNote();
    const retry = () => this.loading.run(() => this.load());
    return html`${errorNote(error.message)}
      <p><button class="ep-button" @click=${retry}>${gettext("Try again")}</button></p>`;
  }
}
