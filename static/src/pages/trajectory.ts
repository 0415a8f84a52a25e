import { showTrajectory } from "../replay/view";

void showTrajectory();
