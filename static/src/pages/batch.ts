import { showBatch } from "../batches/view";

showBatch();
