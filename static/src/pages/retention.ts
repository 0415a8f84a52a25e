import { showRetention } from "../replay/retention";

showRetention();
