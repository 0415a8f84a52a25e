import { showTrajectory } from "../replay/view";
import "../scores/conversation";

void showTrajectory();
