import { showReport } from "../prompts/report";

showReport();
