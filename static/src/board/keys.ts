/** Makes Home and End jump. The browser's own smooth scroll stops when the virtual list corrects its heights. */
import { type VirtualizerHostElement, virtualizerRef } from "@lit-labs/virtualizer/virtualize.js";

export function jumpOnHomeAndEnd(event: KeyboardEvent) {
  const list = document.querySelector<VirtualizerHostElement>("#rows")?.[virtualizerRef];
  const isInField = (event.target as Element).closest("input, textarea, select");
  if (!list || isInField || event.shiftKey || event.altKey) return;
  if (event.key === "End") list.element(Infinity)?.scrollIntoView({ block: "end" });
  else if (event.key === "Home") window.scrollTo({ top: 0, behavior: "instant" });
  else return;
  event.preventDefault();
}
