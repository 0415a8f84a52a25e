import { showAlert } from "../alerts/view";

showAlert();
