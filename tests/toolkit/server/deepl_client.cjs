// Uses a server as a program with deepl-node would, and prints what it got: node deepl_client.cjs URL FOLDER

const { readFileSync, writeFileSync } = require("node:fs");
const { DeepLClient, GlossaryEntries } = require("deepl-node");

const [serverUrl, folder] = process.argv.slice(2);
const client = new DeepLClient("secret", { serverUrl, maxRetries: 0 });
const dictionary = (targetLangCode, entries) => ({
  sourceLangCode: "en",
  targetLangCode,
  entries: new GlossaryEntries({ entries }),
});

async function main() {
  const got = {};
  const glossary = await client.createMultilingualGlossary("Pets", [
    dictionary("de", { dog: "Hund" }),
    dictionary("fr", { dog: "chien" }),
  ]);
  const entries = async (target) =>
    (await client.getMultilingualGlossaryDictionaryEntries(glossary, "en", target)).entries.entries();
  await client.updateMultilingualGlossaryDictionary(glossary, dictionary("de", { cat: "Katze" }));
  await client.updateMultilingualGlossaryDictionaryWithCsv(glossary, "en", "de", "bear,Bär");
  await client.replaceMultilingualGlossaryDictionary(glossary, dictionary("fr", { cat: "chat" }));
  got.name = (await client.updateMultilingualGlossaryName(glossary, "Animals")).name;
  got.entries = [await entries("de"), await entries("fr")];
  got.text = (
    await client.translateText("The cat sleeps.", "en", "de", { glossary, context: "A story." })
  ).text;
  await client.deleteMultilingualGlossaryDictionary(glossary, "en", "fr");
  await client.createMultilingualGlossaryWithCsv("Other", "en", "de", "fox,Fuchs");
  await client.createGlossary("Older", "en", "de", dictionary("de", { owl: "Eule" }).entries);
  got.glossaries = (await client.listMultilingualGlossaries()).map(({ name, dictionaries }) => [
    name,
    dictionaries.length,
  ]);
  got.targets = (await client.getTargetLanguages()).map(({ code }) => code);
  writeFileSync(`${folder}/in.csv`, "city,text\nBath,Go home.\n");
  const handle = await client.uploadDocument(`${folder}/in.csv`, "en", "de", {
    extraRequestParameters: { column: "text" },
  });
  while (!(await client.getDocumentStatus(handle)).done());
  await client.downloadDocument(handle, `${folder}/out.csv`);
  got.table = readFileSync(`${folder}/out.csv`, "utf8");
  got.characters = (await client.getUsage()).character.count;
  console.log(JSON.stringify(got));
}

main();
