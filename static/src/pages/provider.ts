import { fillFromPresets } from "../gateway/presets";
import { showProviderTools } from "../gateway/tools";

const preset = document.querySelector<HTMLSelectElement>("#id_preset");
const tools = document.getElementById("provider-tools");
if (preset) fillFromPresets(preset);
if (tools) showProviderTools(tools);
