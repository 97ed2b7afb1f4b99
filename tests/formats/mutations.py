"""Damage for a valid file: to its bytes, its words and numbers, or the structure of its JSON or YAML."""

import json
import re

import yaml

TOKEN = re.compile(rb'-?\d+(?:\.\d+)?|[A-Za-z_][\w.]*|"[^"\n]*"|<[^<>]*>|\n')
WORDS = [
    *(b"", b"0", b"-1", b"0.5", b"255", b"256", b"9999999", b"1e-320", b"1e308", b"9" * 30, b"nan", b"inf"),
    *(b"null", b"true", b"[]", b"{}", b'""', b'"', b".", b"..", b"/", b":", b",", b"~nobody0", b"\n", b"\0"),
    *(b"\xff", "²".encode(), b"x" * 5000, b"9" * 5000, b"<a/>"),
]
VALUES = [None, True, -1, 0, 0.5, 10**7, 10**400, float("nan"), "", ".", "x", "\0", "\ud800", [], [[]], {}]


def mutated(content, suffix, random):
    kinds = [_bytes, _token, _token] if content.isascii() else [_bytes]
    kinds += [_structure] * 3 * (suffix in (".json", ".geojson", ".yaml"))
    return random.choice(kinds)(content, suffix, random)


def _bytes(content, _, random):
    start = random.randrange(len(content))
    stop = start + random.choice([1, 1, 2, 4, 16, len(content)])
    part = content[start:stop]
    new = random.choice([b"", part * 2, random.randbytes(len(part)), b"\xff" * len(part), bytes(len(part))])
    return content[:start] + new + content[stop:]


def _token(content, suffix, random):
    tokens = list(TOKEN.finditer(content))
    old = random.choice(tokens)
    words = WORDS + [b"[" * 5000] * suffix.endswith("json")  # YAML takes a second to refuse it
    new = random.choice(words) if random.random() < 0.8 else random.choice(tokens)[0]
    if old[0].startswith(b'"') and random.random() < 0.7:
        new = b'"' + new + b'"'
    return content[: old.start()] + new + content[old.end() :]


def _structure(content, suffix, random):
    top = [yaml.safe_load(content) if suffix == ".yaml" else json.loads(content)]
    parent, key = random.choice(list(_places(top)))
    if parent is not top and random.random() < 0.2:
        del parent[key]
    else:
        parent[key] = random.choice([*VALUES, [parent[key]], {"x": parent[key]}])
    return (yaml.safe_dump if suffix == ".yaml" else json.dumps)(top[0]).encode()


def _places(node):
    for key in range(len(node)) if isinstance(node, list) else node if isinstance(node, dict) else ():
        yield node, key
        yield from _places(node[key])
