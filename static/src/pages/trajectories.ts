import { showTrajectories } from "../replay/list";

showTrajectories();
