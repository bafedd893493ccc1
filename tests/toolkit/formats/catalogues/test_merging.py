"""The rules of merging, case by case."""

import codecs
import json
import re

import polib
import pytest
import yaml
from catalogue_samples import SAMPLES, Project
from document_doubles import FakeTranslator, shouting

from seqedge.documents import translate_document
from seqedge.formats.catalogues.merge import Counts, ExistingOutputError, Update
from seqedge.runtime.errors import InputError, UsageError

SOURCE = {"menu.open": "Open it", "menu.close": "Close it", "help.about": "About us"}


def started(name, **options):
    sample, project = SAMPLES[name], Project(SAMPLES[name].format)
    project.run(sample.write(SOURCE), **options)
    return sample, project


@pytest.mark.parametrize("name", SAMPLES)
def test_the_record_holds_no_text(name):
    assert set("".join(map("".join, started(name)[1].record.items()))) <= set("0123456789abcdef:")


@pytest.mark.parametrize("name", SAMPLES)
def test_patterns_choose_the_keys_and_leave_the_other_translations(name):
    sample, project = SAMPLES[name], Project(SAMPLES[name].format)
    source = sample.write(SOURCE)
    assert project.run(source, include_keys=["menu"], exclude_keys=["*.close"]) == ["Open it"]
    assert project.run(source, include_keys=["help.*"]) == ["About us"]
    assert project.run(source) == ["Close it"]
    assert sample.read(project.output) == {key: text.upper() for key, text in SOURCE.items()}
    assert project.result.counts == Counts(translated=1, unchanged=2)


@pytest.mark.parametrize("name", SAMPLES)
def test_a_refresh_translates_our_own_messages_only(name):
    sample, project = started(name)
    project.edit("OPEN IT", "Auf")
    assert project.run(sample.write(SOURCE), refresh=True) == ["Close it", "About us"]
    assert sample.read(project.output)["menu.open"] == "Auf"


@pytest.mark.parametrize(
    ("name", "ours", "approved"),
    [
        ("po", "#, fuzzy\n", ""),
        ("xliff 1.2", "needs-review-translation", "final"),
        ("xliff 2.0", 'state="translated"', 'state="final"'),
        ("xcstrings", "needs_review", "translated"),
    ],
)
def test_approving_our_translation_makes_it_a_persons(name, ours, approved):
    sample, project = started(name)
    project.edit(ours, approved)
    project.run(sample.write(SOURCE | {"menu.open": "Open that"}))
    assert "OPEN IT" in project.output
    assert project.result.counts.outdated == 1
    assert project.output.count(sample.mark) >= (3 if name in ("xliff 1.2", "xcstrings") else 1)


@pytest.mark.parametrize("name", ["po", "xliff 1.2", "xliff 2.0", "xcstrings"])
def test_a_bilingual_catalogue_is_updated_in_place(name):
    sample = SAMPLES[name]
    project = Project(sample.format, sample.write(SOURCE))
    assert len(project.run()) == 3
    project.edit("OPEN IT", "Auf")
    project.edit("Open it", "Open that")
    project.edit("Close it", "Close that")
    assert project.run() == ["Close that"]
    assert list(sample.read(project.output).values()) == ["Auf", "CLOSE THAT", "ABOUT US"]
    done = project.output
    assert (project.run(), project.output) == ([], done)


def test_a_file_of_one_language_is_not_translated_in_place():
    with pytest.raises(UsageError, match="would lose it"):
        Project("json", '{"a": "Open"}').run()


@pytest.mark.parametrize(
    ("format", "source", "existing", "error"),
    [
        ("json", '{"a": "b"}', '{\n<<<<<<< HEAD\n"a": "c"}', "out:2: not valid JSON"),
        ("json", '{"a": "b"}', '["c"]', "not laid out as"),
        ("json", '{"@@locale": "en", "a": "b"}', '{"@@locale": "fr"}', "into fr"),
        ("yaml", "en:\n  a: b\n", "fr:\n  a: c\n", "into fr"),
        ("yaml", "en:\n  a: b\n", "Some notes of mine\n", "not laid out as"),
        (
            "po",
            'msgid "a"\nmsgstr ""',
            'msgid ""\nmsgstr "Language: fr\\n"\n\nmsgid "b"\nmsgstr "c"',
            "into fr",
        ),
        ("android", "<resources/>", "<html/>", "out:1: not Android strings"),
    ],
)
def test_an_output_that_cannot_be_merged_with_is_refused(format, source, existing, error):
    with pytest.raises(ExistingOutputError, match=error):
        Project(format, existing).run(source)


def test_a_persons_layout_order_and_comments_stay():
    project = Project("yaml", "# Ours\nde-AT:\n    z: 'Ende' # so!\n\n    # Mind this\n    a: {x: Eins}\n")
    project.run("en:\n  a:\n    x: One\n    y: Two, three\n  # New\n  m:\n    n: |\n      Four\n  z: End\n")
    assert project.output == (
        '# Ours\nde-AT:\n    z: \'Ende\' # so!\n\n    # Mind this\n    a: {x: Eins, "y": "TWO, THREE"}\n'
        "    # New\n    m:\n      n: |\n        FOUR\n"
    )


def test_a_heading_stays_above_its_section():
    project = Project("properties")
    project.run("a=One\n\n# Files\nb=Two\nc=Three\n")
    project.run("a=One\n\n# Files\nn=New\nb=Two\nc=Three\n")
    assert project.output == "a=ONE\n\n# Files\nn=NEW\nb=TWO\nc=THREE\n"
    project.run("a=One\n\n# Files\nc=Three\n")
    assert project.output == "a=ONE\n\n# Files\nc=THREE\n"


def test_a_persons_comment_outlives_our_message_and_a_file_of_comments():
    project = Project("properties", "# Ask Sales first\n")
    project.run("a=One\nb=Two\n")
    project.edit("b=", "# Too long?\nb=")
    project.run("a=One\n")
    assert project.output == "# Ask Sales first\n\na=ONE\n# Too long?\n"


def test_a_mark_that_a_person_removes_does_not_come_back():
    project = Project("strings")
    project.run('"a" = "One";\n')
    project.edit("ONE", "Eins")
    project.run('"a" = "Only one";\n')
    mark, _ = project.output.splitlines(keepends=True)
    project.edit(mark, "")
    project.run('"a" = "Only one";\n')
    assert project.output == '"a" = "Eins";\n'


def test_an_edit_moves_with_its_item_of_a_list():
    project = Project("json")
    project.run('["One", "Two", "Three", "Four"]')
    project.edit("TWO", "Zwei")
    project.edit("FOUR", "Vier")
    assert project.run('["Two", "Three", "One"]') == []
    assert project.run('["Nil", "Two", "Three", "One"]') == ["Nil"]
    assert json.loads(project.output) == ["NIL", "Zwei", "THREE", "ONE", "Vier"]
    assert project.run('["Nil", "Two", "Three", "One", "Five"]') == ["Five"]
    assert json.loads(project.output) == ["NIL", "Zwei", "THREE", "ONE", "FIVE", "Vier"]


@pytest.mark.parametrize("format", ["json", "yaml"])
@pytest.mark.parametrize(
    "items", [["New", "Big bed", "Room"], ["New", "Room", "Big bed"], ["New", "Big bed"], ["Room", "Big bed"]]
)
def test_an_edit_lands_on_no_item_that_may_be_another(format, items, caplog):
    project = Project(format)
    project.run(json.dumps({"list": ["Bed", "Room"]}))
    project.edit("BED", "Bett")
    project.run(json.dumps({"list": items}))
    assert yaml.safe_load(project.output) == {"list": [item.upper() for item in items]}
    assert project.result.counts.displaced == 1 and "'list.0'" in caplog.text


def test_an_item_that_is_reworded_in_its_place_keeps_its_edit_for_review():
    project = Project("json")
    project.run('["Bed", "Room", "Bath"]')
    project.edit("BED", "Bett")
    project.run('["Big bed", "Room", "Big bath"]')
    assert json.loads(project.output) == ["Bett", "ROOM", "BIG BATH"]
    assert project.result.counts.to_review == 1


def test_an_item_that_a_person_deletes_is_translated_again_in_its_place():
    project = Project("json")
    project.run('["Bed", "Room", "Bath"]')
    project.output = '["ROOM", "Bad"]'
    assert project.run('["Bed", "Room", "Bath"]') == ["Bed"]
    assert json.loads(project.output) == ["BED", "ROOM", "Bad"]


@pytest.mark.parametrize("ending", ["edit", "accept", "undo", "unmark"])
@pytest.mark.parametrize("name", [name for name in SAMPLES if name != "po"])
def test_a_persons_translation_stays_outdated_until_it_is_reviewed(name, ending):
    sample, project = started(name)
    project.edit("OPEN IT", "Auf")
    source = sample.write(SOURCE | {"menu.open": "Open all"})
    for _ in range(3):
        project.run(source)
        assert project.result.counts.to_review == 1
    if ending == "unmark" and sample.mark:
        project.output = re.sub(rf"(?m)^\s*(?:#|/\*|<!--) seqedge: .*\n|{sample.mark}", "", project.output)
        project.output = project.output.replace('"initial"', '"final"')
    elif ending == "undo":
        source = sample.write(SOURCE)
    elif ending != "accept":
        project.edit("Auf", "Alle auf")
    for accept in (ending == "accept", False):
        project.run(source, accept=accept)
        assert project.result.counts.to_review == 0
    assert sample.read(project.output)["menu.open"] in ("Auf", "Alle auf")


def test_messages_in_a_list_are_found_by_their_id():
    project = Project("yaml", "- id: home\n  translation: Start\n")
    assert project.run("- id: back\n  translation: Go back\n- id: home\n  translation: Home\n") == ["Go back"]
    assert project.output == "- id: back\n  translation: GO BACK\n- id: home\n  translation: Start\n"


def test_an_empty_value_is_filled_unless_it_is_meant():
    project = Project("json", '{"a": "", "b": null, "thousands": " ", "unit": ""}')
    source = '{"a": "One", "b": "Two", "thousands": ",", "unit": "$"}'
    project.run(source)
    assert json.loads(project.output) == {"a": "ONE", "b": "TWO", "thousands": " ", "unit": ""}
    project.edit("ONE", "")
    assert project.run(source) == []


def test_a_value_that_is_not_text_follows_the_source_unless_a_person_changed_it():
    project = Project("yaml")
    project.run("en:\n  a: 1\n  b: 2\n")
    project.edit("2", "3")
    project.run("en:\n  a: 8\n  b: 9\n")
    assert yaml.safe_load(project.output) == {"de": {"a": 8, "b": 3}}


def test_a_message_that_becomes_a_group_is_replaced_only_if_it_is_ours(caplog):
    project = Project("json")
    project.run('{"a": "One", "b": "Two"}')
    project.edit("TWO", "Zwei")
    project.run('{"a": {"x": "Three"}, "b": {"x": "Four"}}')
    assert json.loads(project.output) == {"a": {"x": "THREE"}, "b": "Zwei"}
    assert "'b'" in caplog.text


def test_copies_of_the_source_are_kept_and_named(caplog):
    source = '{"a": "Open the door"}'
    assert Project("json", source).run(source) == []
    assert "same as the source: 'a'" in caplog.text


@pytest.mark.parametrize(
    ("format", "mark", "encoding"),
    [("strings", codecs.BOM_UTF16_LE, "utf-16-le"), ("strings", codecs.BOM_UTF8, "utf-8")],
)
def test_an_existing_file_keeps_its_encoding_and_line_ends(format, mark, encoding):
    existing = mark + '"a" = "Tür";\r\n'.encode(encoding)
    result = translate_document(
        shouting(), b'"a" = "Door";\n"b" = "Wall";\n', format=format, update=Update(existing)
    )
    assert result.data == existing + '"b" = "WALL";\r\n'.encode(encoding)


def test_an_android_string_brings_its_namespace_and_untranslatable_ones_stay_out():
    project = Project("android", '<resources>\n  <string name="a">Eins</string>\n</resources>')
    project.run(
        '<resources xmlns:xliff="urn:x">\n<string name="a">One</string>\n'
        '<string name="id" translatable="false">Acme</string>\n'
        '<string name="b">Hi <xliff:g>%s</xliff:g></string>\n</resources>'
    )
    assert project.output == (
        '<resources xmlns:xliff="urn:x">\n  <string name="a">Eins</string>\n'
        '  <string name="b">HI <xliff:g>%s</xliff:g></string>\n</resources>'
    )


def test_xliff_that_another_tool_saved_changes_only_in_its_new_unit():
    unit = "<trans-unit id='{}' ><source>It&apos;s <x id='1' /></source>{}</trans-unit>"
    file = "<xliff version='1.2'><file target-language='de'><body>\n{}\n</body></file></xliff>"
    old = unit.format("a", "<target>&quot;So&quot; <x id='1' /></target>")
    project = Project("xliff", file.format(old))
    project.run(file.format(unit.format("a", "") + "\n" + unit.format("b", "")))
    states = 'state="needs-review-translation" state-qualifier="mt-suggestion"'
    target = f"<target {states}>IT'S <x id='1' /></target>"
    assert project.output == file.format(old + "\n" + unit.format("b", target))


def test_a_stale_fuzzy_entry_is_translated_again_and_its_old_text_noted():
    project = Project(
        "po",
        '#, fuzzy\n#| msgid "Open"\nmsgid "Open all"\nmsgstr "Öffnen"\n\n'
        'msgid "Save"\nmsgstr "Sichern"\n\n#, fuzzy\nmsgid "Save all"\nmsgstr "Sichern"\n\n'
        '#, fuzzy\nmsgid "Quit"\nmsgstr "Mein Entwurf"\n',
    )
    assert project.run() == ["Open all", "Save all"]
    assert [
        (entry.msgstr, entry.tcomment, entry.previous_msgid) for entry in polib.pofile(project.output)
    ] == [
        ("OPEN ALL", "Earlier translation: Öffnen", None),
        ("Sichern", "", None),
        ("SAVE ALL", "", None),
        ("Mein Entwurf", "", None),
    ]


def test_an_obsolete_entry_comes_back_with_its_msgid():
    project = Project("po", 'msgid "Save"\nmsgstr "Sichern"\n')
    project.run('msgid "Quit"\nmsgstr ""\n')
    assert '#~ msgid "Save"\n#~ msgstr "Sichern"' in project.output
    assert project.run('#: a.c:1\nmsgid "Save"\nmsgstr ""\n') == []
    assert project.output.endswith('\n\n#: a.c:1\nmsgid "Save"\nmsgstr "Sichern"\n')


def test_a_persons_entry_that_gains_a_plural_keeps_its_singular():
    project = Project("po", 'msgid "cat"\nmsgstr "Katze"\n')
    project.run('msgid "cat"\nmsgid_plural "cats"\nmsgstr[0] ""\nmsgstr[1] ""\n')
    [entry] = polib.pofile(project.output)
    assert (entry.msgstr_plural, entry.fuzzy) == ({0: "Katze", 1: "CATS"}, True)


def test_a_string_catalogue_takes_one_language_after_another():
    german = Project("xcstrings", SAMPLES["xcstrings"].write(SOURCE))
    german.run()
    french = Project("xcstrings", german.output, target="fr")
    french.run()
    german.output = french.output
    assert (german.run(), german.output) == ([], french.output)
    assert list(json.loads(french.output)["strings"]["menu.open"]["localizations"]) == ["de", "en", "fr"]


def test_a_memory_gives_a_whole_message_with_its_syntax():
    plural = "{n, plural, one {# file} other {# files}}"
    memory = {
        plural: "{n, plural, one {eine Datei} other {# Dateien}}",
        "E&xit": "&Beenden",
        "<b>Hi</b> you": "Du, <b>hallo</b>",
    }
    translator = FakeTranslator()

    def result(format, text):
        return translate_document(translator, text.encode(), format=format, memory=memory).data.decode()

    assert json.loads(result("json", json.dumps([plural]))) == [memory[plural]]
    assert 'msgstr "&Beenden\\n"' in result("po", 'msgid "E&xit\\n"\nmsgstr ""')
    assert ">Du, <b>hallo</b><" in result(
        "android", '<resources><string name="a"><b>Hi</b> you</string></resources>'
    )
    assert not translator.calls


def test_a_notice_names_the_line_in_the_new_output(caplog):
    project = Project("properties")
    project.run("b=Two\n")
    project.edit("TWO", "Zwei")
    project.run("a=One\nb=Both\n")
    assert project.output.splitlines()[2] == "b=Zwei"
    assert caplog.messages == [
        "out:3: 'b': its source has changed. The translation is kept; edit it, or `accept` it"
    ]


def test_an_empty_source_does_not_empty_its_translation():
    with pytest.raises(InputError, match="has no messages, and would empty out"):
        Project("po", 'msgid "a"\nmsgstr "b"\n').run("")


@pytest.mark.parametrize(
    ("format", "source", "existing", "result"),
    [
        ("json", '{"a": {"b": "One"}}', '{"a": null}', '{"a": {"b": "ONE"}}'),
        (
            "json",
            '{\n "z": "Z",\n "a": {\n  "b": "One"\n }\n}',
            '{\n\t"z": "Z"\n}',
            '{\n\t"z": "Z",\n\t"a": {\n\t\t"b": "ONE"\n\t}\n}',
        ),
        ("yaml", "en:\n  a: One\n", "de:\n", "de:\n  a: ONE\n"),
        ("properties", "a=One\nb=Two", "a=x\\", "a=x\\\n\nb=TWO"),
        ("strings", "a=A; b=B; c=Two;", "a=x; b=y; // so", 'a=x; b=y; // so\nc="TWO";'),
    ],
)
def test_a_new_message_finds_its_place_in_an_odd_file(format, source, existing, result):
    project = Project(format, existing)
    project.run(source)
    assert project.output == result


def test_a_new_entry_comes_after_the_header():
    project = Project("po", 'msgid ""\nmsgstr "Language: de\\n"\n')
    project.run('msgid "One"\nmsgstr ""\n')
    assert project.output.startswith('msgid ""\n')
    assert project.output.endswith('\n\n#, fuzzy\nmsgid "One"\nmsgstr "ONE"\n')
