import { showPrompt } from "../prompts/view";

showPrompt();
