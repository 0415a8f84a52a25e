import { showCase } from "../cases/view";

void showCase();
