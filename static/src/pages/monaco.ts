// Not a page: editor/loading.ts fetches this bundle at run time.
export { createEditor } from "../editor/editor";
