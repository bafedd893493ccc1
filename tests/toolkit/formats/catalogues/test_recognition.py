import pytest

from seqedge.formats.catalogues.recognition import recognize

MESSAGES = '{"open": "Open the door", "save": "Save"}'


@pytest.mark.parametrize(
    ("path", "text", "grade"),
    [
        ("app.json", MESSAGES, "catalogue"),
        ("locales/en/common.json", '{"a": "or", "b": "and"}', "catalogue"),
        ("en.json", '{"name": "Name", "dependencies": "Needs"}', "catalogue"),
        (
            "app_en.arb",
            '{"@@locale": "en", "a": "Hi", "@a": {"placeholders": {"n": {"type": "int"}}}}',
            "catalogue",
        ),
        ("locales/en.json", "{broken", "catalogue"),
        ("rails.yml", "en:\n  greeting: Hello and welcome\n  enabled: true\n", "catalogue"),
        ("app.properties", "title = The red house\nopen = Open the door, {0}\n", "catalogue"),
        ("res/values/strings.xml", '<resources><string name="a">Hi</string></resources>', "catalogue"),
        ("locales/en/composer.json", MESSAGES, "catalogue"),
        ("any.pot", "", "catalogue"),
        ("a.json", '{"a": "hello"}', "doubtful"),
        ("people.json", '[{"name": "Some Name", "city": "New York"}]', "doubtful"),
        ("settings.json", '{"theme": "dark", "size": 12}', "doubtful"),
        ("docs/_category_.json", '{"label": "Getting started", "position": 2}', "doubtful"),
        ("big.json", "[" * 100_000, "doubtful"),
        ("locales/Package.JSON", MESSAGES, "other"),
        ("tsconfig.json", "{ // with comments\n}", "other"),
        ("base.json", '{"compilerOptions": {"strict": true}}', "other"),
        ("map.json", '{"type": "FeatureCollection", "features": []}', "other"),
        ("numbers.json", "[1, 2]", "other"),
        ("mkdocs.yml", "site_name: My site\n", "other"),
        ("ci.yml", "name: Build it\non: push\njobs:\n  a:\n    runs-on: x\n", "other"),
        ("config.yaml", "server:\n  host: localhost\n  port: 80\n", "other"),
        ("db.properties", "url=jdbc:h2:mem\nuser=sa\n", "other"),
        ("gradle.properties", "name=My app\n", "other"),
        ("pom.xml", "<project/>", "other"),
        ("res/layout/main.xml", "<LinearLayout/>", "other"),
        ("res/values/colors.xml", '<resources><color name="a">#fff</color></resources>', "other"),
    ],
    ids=lambda value: value[:24],
)
def test_a_file_is_graded(path, text, grade):
    assert recognize(path, text.encode()).grade == grade


def test_the_title_names_the_format():
    assert recognize("package.json", b"{}").title == "an npm package manifest"
    assert "<LinearLayout>" in recognize("main.xml", b"<LinearLayout/>").title
