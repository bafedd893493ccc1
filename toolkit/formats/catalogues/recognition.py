"""Tells message catalogues from the JSON, YAML, XML and .properties files that only programs read."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from os import PathLike
from pathlib import PurePath
from typing import Literal

import regex

from seqedge.formats import limits
from seqedge.formats.catalogues.json import parse_json
from seqedge.formats.catalogues.properties import parse_properties
from seqedge.formats.catalogues.tree import Node
from seqedge.formats.catalogues.yaml import locale_roots, parse_yaml
from seqedge.formats.registry import REGISTRY, format_by_extension
from seqedge.formats.source import Source, known_language
from seqedge.formats.xml import local_name, parse_xml
from seqedge.runtime.errors import InputError

# Well-known files that programs read, by patterns for the end of their path in lower case.
_BY_NAME = {
    "an npm package manifest": "package.json bower.json",
    "a PHP package manifest": "composer.json",
    "a Dart package manifest": "pubspec.yaml l10n.yaml analysis_options.yaml",
    "a lock file": "*-lock.json *-lock.yaml *.lock.json npm-shrinkwrap.json",
    "the settings of a JavaScript tool": """tsconfig.json tsconfig.*.json jsconfig.json deno.json angular.json
        lerna.json nx.json turbo.json biome.json tslint.json typedoc.json renovate.json vercel.json
        firebase.json *.config.json .*rc.json .*rc.yml .*rc.yaml pnpm-workspace.yaml""",
    "the settings of an editor": ".vscode/*.json devcontainer.json",
    "the settings of a documentation site": """mkdocs.yml mkdocs.yaml _config.yml _toc.yml _quarto.yml
        hugo.yaml docfx.json .readthedocs.yml .readthedocs.yaml crowdin.yml""",
    "the settings of a translation tool": "i18n-tasks.yml .crowdin.yml",
    "a CI workflow": """.github/workflows/* .circleci/* .gitlab-ci.yml .travis.yml azure-pipelines.yml
        appveyor.yml bitbucket-pipelines.yml action.yml action.yaml dependabot.yml codecov.yml
        .pre-commit-config.yaml""",
    "a container's settings": "docker-compose*.yml docker-compose*.yaml compose.yml compose.yaml chart.yaml",
    "a JSON schema": "*.schema.json",
    "a Maven project": "pom.xml",
    "an Android manifest": "androidmanifest.xml",
    "the settings of a Java build": """gradle.properties gradle-wrapper.properties maven-wrapper.properties
        local.properties build.properties pom.properties sonar-project.properties keystore.properties""",
    "the settings of a Java program": """application.properties application-*.properties log4j*.properties
        logging.properties hibernate.properties""",
    "the settings of a .NET program": "appsettings.json appsettings.*.json launchsettings.json",
    "an Xcode asset's description": "*.xcassets/*contents.json",
}

# Top-level keys, all of which the file has.
_BY_KEYS = {
    "a package manifest": ("name dependencies", "name devDependencies", "name version scripts"),
    "an app's manifest": ("manifest_version", "start_url icons", "short_name icons"),
    "the settings of a JavaScript tool": ("compilerOptions",),
    "a JSON schema": ("$schema properties", "$schema $defs", "$schema definitions"),
    "an OpenAPI description": ("openapi paths", "swagger paths"),
    "a Jupyter notebook": ("nbformat cells",),
    "GeoJSON": ("type features", "type geometry", "type coordinates"),
    "a source map": ("version mappings sources",),
    "a CI workflow": ("on jobs", "runs inputs"),
    "a Kubernetes manifest": ("apiVersion kind",),
    "a conda environment": ("channels dependencies",),
    "the settings of a documentation site": ("site_name nav", "site_name theme"),
    "a model's configuration": ("model_type architectures",),
}

Grade = Literal["catalogue", "doubtful", "other"]

_PARSERS = {"json": parse_json, "yaml": parse_yaml, "properties": parse_properties}
_LOCALE_WORD = regex.compile(
    r"(?i)(?<![a-z])(?:locales?|i18n|l10n|intl|nls|langs?|languages|translations?|strings|labels)(?![a-z])"
    r"|(?<![a-z])messages(?![a-z])|(?:Messages|Bundle)(?=[_.]|$)|\.arb$"
)
_LANGUAGE_NAME = regex.compile(r"(?:^|(?<=[._-]))(?P<code>[a-z]{2})(?P<region>[-_][A-Z][A-Za-z]{1,3})?$")
_NOT_LANGUAGES = "to io os ts my so ci as or an be cs id ml qu ps wa".split()  # noqa: SIM905
_WORDS = regex.compile(r"\p{L}{2}[,.:!?]?\s+\p{L}|\A\W*\p{Lu}\p{Ll}+\W*(?:\s|\Z)|[^\P{L}\p{ASCII}]|\AOK\Z")
_COMMAND = regex.compile(
    r"\s--?[a-z]|&&|\$\{\{|\A(?:npm|npx|yarn|pip|python3?|node|git|make|echo|cd|SELECT)\s"
)
_RECORD_KEYS = {"id", "version", "type", "url", "author", "license", "uuid", "slug"}


@dataclass(frozen=True)
class Recognition:
    grade: Grade
    title: str  # what the file is, or may be


def recognize(path: str | PathLike[str], data: bytes) -> Recognition:
    """Goes by the file's name, its nearest folders, its keys, and how many of its values read as words."""
    path, kind = PurePath(path), format_by_extension(path)
    if kind is None or not REGISTRY[kind].is_catalogue:
        return Recognition("other", REGISTRY[kind].title if kind else "a file of an unknown format")
    catalogue = Recognition("catalogue", REGISTRY[kind].title)
    if kind not in (*_PARSERS, "android"):
        return catalogue
    is_among_locales = _is_among_locales(path)
    for title, patterns in _BY_NAME.items():
        if any(fnmatchcase(f"/{path.as_posix().lower()}", f"*/{pattern}") for pattern in patterns.split()):
            return catalogue if _is_namespace(path, data, kind) else Recognition("other", title)
    doubtful = Recognition(
        "doubtful", f"{'XML' if kind == 'android' else catalogue.title} that may be data or settings"
    )
    try:
        if len(data) > limits.TEXT_BYTES:
            return doubtful
        if kind == "android":
            return _xml(data, catalogue)
        root = _PARSERS[kind](Source(data, str(path)).text())
    except InputError:
        # Translating it reports the fault.
        return catalogue if is_among_locales else doubtful
    if kind == "yaml" and locale_roots(root, None) and (is_among_locales or _share_of_words(root) >= 0.3):
        return catalogue
    grade = _grade(root, is_among_locales, kind)
    keys = {child.key for child in root.children or ()}
    for title, signs in _BY_KEYS.items():
        if any(set(sign.split()) <= keys for sign in signs) and not (
            is_among_locales and grade == "catalogue"
        ):
            return Recognition("other" if grade != "catalogue" else "doubtful", title)
    other = Recognition("other", f"{catalogue.title} with data or settings")
    return {"catalogue": catalogue, "doubtful": doubtful, "other": other}[grade]


def _is_namespace(path: PurePath, data: bytes, kind: str) -> bool:
    """In locales/en/, a file may well be called composer.json or chart.yaml."""
    if kind not in _PARSERS or not _names_language(path.parent.name) or len(data) > limits.TEXT_BYTES:
        return False
    try:
        return _share_of_words(_PARSERS[kind](Source(data, str(path)).text())) >= 0.75
    except InputError:
        return False


def _names_language(name: str) -> bool:
    match = _LANGUAGE_NAME.search(name)
    return bool(
        match and known_language(match["code"]) and (match["region"] or match["code"] not in _NOT_LANGUAGES)
    )


def _is_among_locales(path: PurePath) -> bool:
    names = [path.stem, *path.parts[-3:-1]]
    return any(map(_LOCALE_WORD.search, path.parts[-4:])) or any(map(_names_language, names))


def _xml(data: bytes, catalogue: Recognition) -> Recognition:
    root = parse_xml(data.lstrip())
    if local_name(root) == "xliff":
        return Recognition("other", "XLIFF, which needs `format='xliff'` under this name")
    if local_name(root) != "resources":
        return Recognition("other", f"XML with the root element <{local_name(root)}>, not Android strings")
    if root.xpath("(string | plurals | string-array)[not(@translatable = 'false')]"):
        return catalogue
    return Recognition("other", "Android resources without strings to translate")


def _values(root: Node) -> list[Node]:
    """Without ARB's notes on its messages."""
    entries = [child for child in root.children or () if not child.key.startswith("@")] or [root]
    return [leaf for entry in entries for leaf in entry.leaves() if leaf.text.strip()]


def _share_of_words(root: Node) -> float:
    values = _values(root)
    words = sum(
        not v.is_fixed and bool(_WORDS.search(v.text)) and not _COMMAND.search(v.text) for v in values
    )
    return words / max(len(values), 1)


def _grade(root: Node, is_among_locales: bool, kind: str) -> Grade:
    share, values = _share_of_words(root), _values(root)
    only_strings = not any(value.is_fixed for value in values)
    has_records = any(child.children for node in root.walk() if node.is_list for child in node.children or ())
    if is_among_locales and (share >= 0.5 or (not has_records and (only_strings or share >= 0.3))):
        return "catalogue"
    keys = {child.key for child in root.children or () if not _WORDS.search(child.text)}
    if share >= 0.75 and only_strings and not (root.is_list or has_records or keys & _RECORD_KEYS):
        return "catalogue"
    # Any JSON with a word in it may be named for translation. The other formats are mostly used for settings.
    if kind == "json":
        has_words = any(not value.is_fixed and regex.search(r"\p{L}{2}", value.text) for value in values)
        return "doubtful" if has_words or not values else "other"
    is_plain = only_strings and all(regex.fullmatch(r"[\p{L} ]+", value.text) for value in values)
    return "doubtful" if share >= 0.5 or is_plain or is_among_locales else "other"
