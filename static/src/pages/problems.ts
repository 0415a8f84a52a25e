import { showProblems } from "../problems/list";

showProblems();
