import { showPair } from "../replay/pair";

void showPair();
