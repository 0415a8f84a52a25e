import { showProblem } from "../problems/view";

showProblem();
