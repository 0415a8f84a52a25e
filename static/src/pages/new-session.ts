import { showForm } from "../sessions/form";

void showForm();
