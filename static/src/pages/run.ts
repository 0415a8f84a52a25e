import { showRun } from "../board/view";

void showRun();
