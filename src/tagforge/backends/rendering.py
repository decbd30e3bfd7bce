"""Each back end's Jinja templates, named as `hls/top.cpp` for hls/templates/top.cpp."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, PrefixLoader, StrictUndefined

_FOLDERS = Path(__file__).parent.glob("*/templates")
_TEMPLATES = Environment(
    loader=PrefixLoader({folder.parent.name: FileSystemLoader(folder) for folder in _FOLDERS}),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)


def render(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(values)
