import { showUsage } from "../usage/view";

showUsage();
