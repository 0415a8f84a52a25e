import { showLab } from "../lab/view";

void showLab();
