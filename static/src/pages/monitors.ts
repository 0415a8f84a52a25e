import { showMonitors } from "../monitors/list";

showMonitors();
