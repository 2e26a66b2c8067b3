// The server's routes. A failure is thrown as an Error whose message is meant for the user.

async function call(path, query = {}, init = {}) {
  let response;
  try {
    response = await fetch(`api/${path}?${new URLSearchParams(query)}`, init);
  } catch {
    throw new Error("unveil is not answering. Run `unveil ui` again, and open the address that it prints.");
  }
  if (response.ok) return response;
  const body = await response.json().catch(() => ({}));
  throw new Error(body.error ?? `unveil failed with status ${response.status}. Try again.`);
}

const notesOf = (response) => JSON.parse(response.headers.get("unveil-notes")) ?? [];

export const setup = async () => (await call("setup")).json();

export const close = (photo) => call(`photos/${photo.key}`, {}, { method: "DELETE", keepalive: true });

export const progress = async (photo) => (await (await call(`photos/${photo.key}/progress`)).json()).share;

export async function open(file) {
  const photo = await (await call("photos", { name: file.name }, { method: "POST", body: file })).json();
  photo.overview = await createImageBitmap(await (await call(`photos/${photo.key}/overview`)).blob());
  return photo;
}

// `side` is "before" or "after".
export async function tile(photo, side, query) {
  const response = await call(`photos/${photo.key}/${side}`, query);
  return { image: await createImageBitmap(await response.blob()), notes: notesOf(response) };
}

export async function exported(photo, query) {
  const response = await call(`photos/${photo.key}/export`, query, { method: "POST" });
  const name = decodeURIComponent(response.headers.get("content-disposition").split("''")[1]);
  return { name, content: await response.blob(), notes: notesOf(response) };
}
