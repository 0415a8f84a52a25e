import { showSession } from "../sessions/view";

showSession();
