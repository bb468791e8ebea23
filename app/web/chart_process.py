"""The child process that draws charts. It ends when its input does, so it is never orphaned."""

import pickle
import sys
from contextlib import suppress

import vl_convert

_SCRIPT = "window.vegaEmbed = vegaEmbed;"


def _draw(kind: str, spec: str) -> bytes:
    if kind == "svg":
        return vl_convert.vegalite_to_svg(spec, allowed_base_urls=[]).encode()
    if kind == "png":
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
