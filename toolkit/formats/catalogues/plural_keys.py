"""Gives the target's categories to plurals whose forms are entries: `files_one`, or `one` under `files`."""

import re
from collections import defaultdict
from dataclasses import replace

from seqedge.formats.catalogues.messages.syntax import shows_number
from seqedge.formats.catalogues.plurals import CATEGORIES, Form, target_forms
from seqedge.formats.catalogues.tree import Node, Siblings
from seqedge.formats.source import Source

_FORM_KEY = re.compile(rf"(?s)(?P<stem>.+_|)(?P<category>{'|'.join(CATEGORIES)})")
_COUNT = re.compile(r"(?i)count|%\S*d")


def with_target_forms(root: Node, source: Source, *, always: tuple[str, ...] = ()) -> None:
    """Changes the tree in place. The categories in `always` are never dropped."""
    for group in root.walk():
        plurals = _plurals(group)
        if not plurals:
            continue
        siblings, replacements = Siblings(group), {}
        for stem, nodes in plurals.items():
            shows = "one" not in nodes or shows_number(nodes["one"].text, nodes["other"].text)
            ordinal = stem.endswith("_ordinal_")
            forms = target_forms(
                nodes, source.language, source.target, ordinal=ordinal, singular_shows_number=shows
            )
            wanted = {name: Form(name, name, None) for name in always if name in nodes}
            wanted |= {form.category: form for form in forms}
            for category, node in nodes.items():
                added = [name for name in wanted if name not in nodes] if category == "other" else []
                names = [*added, category] if category in wanted else added
                replacements[node] = [_form(stem, nodes, wanted[name]) for name in names]
        for child in group.children or ():
            lead = siblings.lead_of(child)
            if replacements.get(child) == []:
                siblings.leave(lead)
            for index, node in enumerate(replacements.get(child, [child])):
                siblings.add(node, siblings.separator if index else lead)
        result = siblings.group()
        group.children, group.tail = result.children, result.tail
        # Copies share their original's span, by which the first of a group is known.
        for index, node in enumerate(group.children or ()):
            node.span = (node.span[0], index)


def _plurals(group: Node) -> dict[str, dict[str, Node]]:
    stems: dict[str, dict[str, Node]] = defaultdict(dict)
    for child in () if group.is_list else group.children or ():
        match = _FORM_KEY.fullmatch(child.key)
        if match and child.children is None and not child.is_fixed and match["category"] in child.head:
            stems[match["stem"]][match["category"]] = child
    return {stem: nodes for stem, nodes in stems.items() if _is_plural(stem, nodes, group)}


def _is_plural(stem: str, nodes: dict[str, Node], group: Node) -> bool:
    """`gender_other` is no plural, and nor are `step_one`, `step_two` and `step_other`."""
    if "other" not in nodes or (not stem and len(nodes) < len(group.children or ())):
        return False
    is_counted = _COUNT.search(nodes["other"].text) or stem.endswith("_ordinal_")
    return bool(is_counted) or ("one" in nodes and ("two" not in nodes or "few" in nodes))


def _form(stem: str, nodes: dict[str, Node], form: Form) -> Node:
    if form.made_from == form.category:
        return replace(nodes[form.category], number=form.number)
    origin = nodes[form.made_from]
    before, _, after = origin.head.rpartition(form.made_from)
    return replace(origin, key=stem + form.category, head=before + form.category + after, number=form.number)
