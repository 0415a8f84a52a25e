import { showTrajectories } from "../replay/list";
import "../scores/list";
import "../scores/sampling";

showTrajectories();
