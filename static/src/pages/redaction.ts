import { showRedaction } from "../replay/redaction";

void showRedaction();
