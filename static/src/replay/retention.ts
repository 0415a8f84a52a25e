/** Runs the admin's page for how long traces are kept, and for deleting one end user's. */
import { html } from "lit-html";

import { get, send } from "../shared/api";
import { confirm } from "../shared/dialog";
import { fill } from "../shared/i18n";
import { Activity, errorNote, mount, onSubmit } from "../shared/page";
import type { RetentionState } from "../shared/schema";
import { field } from "../shared/widgets";
import { EndUserForm } from "./end-user";

const PATH = "trajectories/retention/";

async function agreesToDelete(count: number): Promise<boolean> {
  const question = ngettext(
    "Delete %(count)s trajectory for good?",
    "Delete %(count)s trajectories for good?",
    count,
  );
  return Boolean(await confirm({ title: fill(question, { count }), action: gettext("Delete") }));
}

export function showRetention() {
  const redraw = mount(() => (saved ? view(saved) : errorNote(saving.error?.message)));
  const saving = new Activity(redraw);
  const endUserForm = new EndUserForm(redraw);
  let saved: RetentionState | null = null;
  let savedNote = "";
  void saving.run(async () => (saved = await get(PATH)));

  const save = onSubmit((values) =>
    saving.run(async () => {
      savedNote = "";
      const days = Number(values.get("days")) || null;
      const expired = days ? (await get<RetentionState>(`${PATH}?days=${days}`)).expired : 0;
      if (expired && !(await agreesToDelete(expired))) return;
      const response = await send("PUT", PATH, { days, expected: { days: saved!.days } });
      saved = await response.json();
      savedNote = gettext("Saved.");
    }),
  );

  function submitRow(activity: Activity, label: string, note: string) {
    return html`${errorNote(activity.error?.message)}
      <p class="ep-row">
        <button class="ep-button" aria-disabled=${activity.busy}>${label}</button><span role="status">${note}</span>
      </p>`;
  }

  function view({ days }: RetentionState) {
    return html`<div class="ep-stack ep-form">
      <form class="ep-card ep-stack" @submit=${save}>
        ${field(gettext("Days to keep a trajectory"), html`<input class="ep-narrow" name="days" type="number" min="1" max="36500" value=${days ?? ""} />`, gettext("Counted from when its last span arrived. Leave it empty to keep traces for ever."))}
        ${submitRow(saving, gettext("Save"), savedNote)}
      </form>
      ${endUserForm.view()}
    </div>`;
  }
}
