import { showSet } from "../evals/view";

void showSet();
