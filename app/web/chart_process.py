"""The child process that draws charts. It ends when its input does, so it is never orphaned."""

import pickle
import re
import sys
from contextlib import suppress
from functools import cache
from importlib.resources import files

import vl_convert

_SCRIPT = "window.vegaEmbed = vegaEmbed;"
#: A PNG cannot borrow the reader's fonts, and a server has few. By package, with what needs each.
_FONTS = {
    "fontpkg_noto_sans_devanagari": re.compile("[\u0900-\u097f]"),
    "noto_cjk_sans_jp_regular": re.compile("[\u1100-\u11ff\u2e80-\ud7af\uff00-\uffef]"),
}


@cache
def _load_font(package: str) -> None:
    vl_convert.register_font_directory(str(files(package)))


def _shapeable(hindi: re.Match[str]) -> str:
    """The renderer shapes a line in its first script, and gives a cluster one glyph's width.

    So Devanagari is set apart, with viramas for conjuncts, and room after each vowel sign.
    """
    spaced = re.sub("[\u093e-\u0940\u0949-\u094c][\u0901\u0902]?", "\\g<0>\xa0", hindi[0])
    return "\u202a" + spaced.replace("\u094d", "\u094d\u200c") + "\u202c"


def _draw(kind: str, spec: str) -> bytes:
    if kind == "svg":
        return vl_convert.vegalite_to_svg(spec, allowed_base_urls=[]).encode()
    if kind == "png":
        for package, script in _FONTS.items():
            if script.search(spec):
                _load_font(package)
        spec = re.sub("[\u0900-\u097f]+", _shapeable, spec)
        return vl_convert.vegalite_to_png(spec, scale=2, allowed_base_urls=[])
    return vl_convert.javascript_bundle(_SCRIPT).encode()


def _serve() -> None:
    with suppress(EOFError, BrokenPipeError):
        while True:
            kind, spec = pickle.load(sys.stdin.buffer)
            result: bytes | str
            try:
                result = _draw(kind, spec)
            except ValueError as error:
                result = str(error)
            pickle.dump(result, sys.stdout.buffer)
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
