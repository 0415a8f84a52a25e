/** Runs the list of alerts: the open ones, and then those that have closed. */
import { html, nothing } from "lit-html";

import { get } from "../shared/api";
import { Activity, errorNote, loadingNote, mount, pageData } from "../shared/page";
import type { AlertRow, PaginatedAlertRowList } from "../shared/schema";
import { alertCard } from "./card";

/** Holds the alerts of one status, which are loaded a page at a time. */
class AlertSection {
  private rows: AlertRow[] | null = null;
  private nextPage: number | null = 1;
  private loading: Activity;

  constructor(
    private status: AlertRow["status"],
    redraw: () => void,
  ) {
    this.loading = new Activity(redraw);
  }

  loadMore() {
    return this.loading.run(async () => {
      const page = this.nextPage!;
      const found = await get<PaginatedAlertRowList>(`alerts/?status=${this.status}&page=${page}`);
      this.rows = [...(this.rows ?? []), ...found.results];
      this.nextPage = found.next ? page + 1 : null;
    });
  }

  view(title: string, whenEmpty: string) {
    const { rows, loading } = this;
    const more = html`<p><button class="ep-button" @click=${() => this.loadMore()}>${gettext("Show older ones")}</button></p>`;
    return html`<section class="ep-card ep-stack" id=${this.status}>
      <h2>${title}</h2>
      ${rows || loading.error ? nothing : loadingNote()}
      ${rows?.length === 0 ? html`<p class="ep-muted">${whenEmpty}</p>` : rows?.map(alertCard)}
      ${errorNote(loading.error?.message)} ${rows && this.nextPage ? more : nothing}
    </section>`;
  }
}

export function showAlerts() {
  const page = pageData<{ thresholds: string }>();
  const redraw = mount(view);
  const open = new AlertSection("open", redraw);
  const closed = new AlertSection("closed", redraw);

  function view() {
    return html`<div class="ep-stack">
      <p class="ep-row ep-spread">
        <span>${gettext("Alerts need no set-up. One opens for a new or regressed problem in production, a lasting rise in failures, fee or latency, or traffic that stops.")}</span>
        <a class="ep-button" href=${page.thresholds}>${gettext("Your own thresholds")}</a>
      </p>
      ${open.view(pgettext("an alert", "Open"), gettext("No alert is open."))}
      ${closed.view(pgettext("an alert", "Closed"), gettext("None yet. An alert closes by itself."))}
    </div>`;
  }

  void open.loadMore();
  void closed.loadMore();
}
