/** Cuts an export that is too large for one upload into parts, at the ends of its lines. */

const NEWLINE = 10;
const OPENING = '{"resourceSpans"';

export async function uploadParts(file: Blob, maxBytes: number): Promise<Blob[]> {
  if (file.size <= maxBytes || (await file.slice(0, OPENING.length).text()) !== OPENING) return [file];
  const parts: Blob[] = [];
  let start = 0;
  while (file.size - start > maxBytes) {
    const bytes = new Uint8Array(await file.slice(start, start + maxBytes).arrayBuffer());
    const length = bytes.lastIndexOf(NEWLINE) + 1;
    // One line is too large. The server says so.
    if (!length) break;
    parts.push(file.slice(start, start + length));
    start += length;
  }
  return [...parts, file.slice(start)];
}
