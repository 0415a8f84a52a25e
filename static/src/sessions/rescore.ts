import { html } from "lit-html";

import { type Activity, errorNote, onSubmit } from "../shared/page";
import { chosenRubric, judgeChoices } from "./choices";

export function rescoreForm(
  current: { models: string[]; rubric: string; rubric_version: number },
  activity: Activity,
  send: (body: object) => Promise<unknown>,
) {
  const submit = onSubmit(async (values, form) => {
    const body = { judges: values.getAll("judges"), ...chosenRubric(values) };
    if (await activity.run(() => send(body))) form.closest("details")!.open = false;
  });
  return html`<details class="ep-card">
    <summary>${gettext("Score with a judge")}</summary>
    <form class="ep-stack" @submit=${submit}>
      <p class="ep-muted">${gettext("The stored answers are judged; no contestant is called again. Earlier scores stay.")}</p>
      ${judgeChoices(gettext("Judges"), [], current.models, { name: current.rubric, version: current.rubric_version })} ${errorNote(activity.error?.message)}
      <p><button class="ep-button ep-primary" ?disabled=${activity.busy}>${gettext("Score")}</button></p>
    </form>
  </details>`;
}
