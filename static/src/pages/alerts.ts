import { showAlerts } from "../alerts/list";

showAlerts();
