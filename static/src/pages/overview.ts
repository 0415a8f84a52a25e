import { showOverview } from "../overview/view";

showOverview();
