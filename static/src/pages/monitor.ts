import { showMonitor } from "../monitors/view";

showMonitor();
