// A stock jco component.

export function slug(title) {
  if (title === "") throw "the title is empty";
  return title.toLowerCase().replace(/[^a-z0-9]+/g, "-");
}

export async function getText(url) {
  try {
    return await (await fetch(url)).text();
  } catch (error) {
    throw String(error);
  }
}
